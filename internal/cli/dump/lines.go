package dump

import (
	"bufio"
	"bytes"
	"io"
	"math"
)

// Layout is how the values of some JSON lie on its lines, as a first reading has found.
type Layout struct {
	lastLine int
	// irregular says that not every value is an object with a line to itself.
	irregular bool
}

// Note takes each value, in order.
func (l *Layout) Note(v Value) {
	l.irregular = l.irregular || v.Err != nil || v.Line == l.lastLine || bytes.IndexByte(v.Text, '\n') >= 0
	l.lastLine = v.Line
}

// filler returns what splits the same JSON again. Where it can, that only looks for line ends.
func (l *Layout) filler(r io.Reader) func(*valueBatch) error {
	if l.irregular {
		return newValueReader(r).fill
	}
	lines := bufio.NewScanner(AsUTF8(r))
	lines.Buffer(make([]byte, bufferSize), math.MaxInt) // the first reading has limited them
	line := 0
	return func(b *valueBatch) error {
		b.reset()
		for !b.isFull() && lines.Scan() {
			line++
			if object := bytes.Trim(lines.Bytes(), " \t\r,[]"); len(object) > 0 {
				b.add(object, line)
			}
		}
		if err := lines.Err(); err != nil || b.isFull() {
			return err
		}
		return io.EOF
	}
}
