package terminal

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Progress keeps one line up to date while work lasts. Quick work shows nothing.
type Progress struct {
	to    io.Writer
	start time.Time

	mu          sync.Mutex
	timer       *time.Timer // nil once stopped
	stage       string
	done, total int
	shown       int // the most columns that the line can take
}

const redrawEvery = 500 * time.Millisecond

// StartProgress starts to show a stage on w.
func StartProgress(w io.Writer, stage string) *Progress {
	p := &Progress{to: w, start: time.Now(), stage: stage}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer = time.AfterFunc(redrawEvery, p.draw)
	return p
}

// Add counts n more in a stage. A new stage starts from 0.
func (p *Progress) Add(stage string, n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if stage != p.stage {
		p.stage = stage
		p.done = 0
		p.total = 0
	}
	p.done += n
}

// Set says how far a stage has come.
func (p *Progress) Set(stage string, done, total int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stage = stage
	p.done = done
	p.total = total
}

// erase returns the text that erases the line. It uses blanks, since a Windows console
// may not take escape sequences.
func (p *Progress) erase() string {
	if p.shown == 0 {
		return ""
	}
	return "\r" + strings.Repeat(" ", p.shown) + "\r"
}

func (p *Progress) draw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		return
	}
	line := Escape(p.stage, "")
	if p.done > 0 {
		line += " " + strconv.Itoa(p.done)
	}
	if p.total > 0 {
		line += " of " + strconv.Itoa(p.total)
	}
	line += fmt.Sprintf(" (%v)", time.Since(p.start).Round(time.Second))
	fmt.Fprint(p.to, p.erase(), line)
	p.shown = len(line)
	p.timer.Reset(redrawEvery)
}

// Aside erases the line, and keeps it away while say prints something else.
func (p *Progress) Aside(say func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fmt.Fprint(p.to, p.erase())
	p.shown = 0
	say()
}

// Stop erases the line for good.
func (p *Progress) Stop() {
	p.Aside(func() {
		p.timer.Stop()
		p.timer = nil
	})
}
