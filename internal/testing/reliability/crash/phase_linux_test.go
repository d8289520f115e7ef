//go:build amd64 || arm64

package crash_test

import (
	"regexp"
	"runtime"
	"strings"
	"syscall"
)

// phase is a part of the life of bolt's log.
type phase string

const (
	direct       phase = "direct commit"
	starting     phase = "start"
	appending    phase = "append"
	growing      phase = "growth"
	reusing      phase = "reuse"
	firstStep    phase = "first step"
	laterStep    phase = "later step"
	beside       phase = "append beside a checkpoint"
	flushing     phase = "flush"
	recovering   phase = "recovery"
	unclassified phase = ""
)

var phases = []phase{direct, starting, appending, growing, reusing, firstStep, laterStep, beside, flushing, recovering}

// phaseFinder tells the phase of a system call from its arguments and from the stacks of the
// goroutines, so that the store needs no hooks. If a function is renamed, a phase is never reached.
type phaseFinder struct {
	stacks []byte
	// furthest is the highest offset of an append to the present log, and lastOffset that of the latest.
	furthest, lastOffset uint64
	// stepped has the checkpoints, by goroutine, that have written a meta page.
	// Each is true once that page has been synced too.
	stepped map[string]bool
}

func newPhaseFinder() *phaseFinder {
	return &phaseFinder{stacks: make([]byte, 1<<20), stepped: map[string]bool{}}
}

var checkpointGoroutine = regexp.MustCompile(`goroutine (\d+) .*\n(?:.+\n)*?.*\(\*checkpointer\)\.run`)

func (p *phaseFinder) of(c seccompRequest, path string) phase {
	stacks := string(p.stacks[:runtime.Stack(p.stacks, true)])
	in := func(function string) bool { return strings.Contains(stacks, function+"(") }
	checkpointing := in("(*checkpointer).run")
	toLog := strings.HasSuffix(path, logSuffix)
	switch {
	case in("wal.Replay"), in("bolt.(*engine).Start"):
		return recovering
	case in("(*engine).startLog"):
		p.furthest = 0
		return starting
	case toLog && in("(*Log).grow"):
		return growing
	case toLog:
		return p.ofAppend(c, checkpointing, in("(*Log).writeFrame"))
	case checkpointing:
		return p.ofCheckpoint(c, checkpointGoroutine.FindStringSubmatch(stacks)[1])
	case in("(*engine).flush") && exists(path+logSuffix):
		return flushing
	case in("(*engine).flush"):
		return direct
	}
	return unclassified
}

func (p *phaseFinder) ofAppend(c seccompRequest, checkpointing, isFrame bool) phase {
	if isFrame && c.number == syscall.SYS_PWRITE64 {
		p.lastOffset = c.args[3]
		p.furthest = max(p.furthest, p.lastOffset)
	}
	switch {
	case p.lastOffset < p.furthest:
		return reusing
	case checkpointing:
		return beside
	}
	return appending
}

func (p *phaseFinder) ofCheckpoint(c seccompRequest, goroutine string) phase {
	const metaPagesEnd = 2 * 8 << 10
	synced, wroteMeta := p.stepped[goroutine]
	if synced {
		return laterStep
	}
	if wroteMeta || c.number == syscall.SYS_PWRITE64 && c.args[3] < metaPagesEnd {
		p.stepped[goroutine] = wroteMeta
	}
	return firstStep
}
