package wal

// Discard counts commits as a [Log] does, and writes none. A store that relies on it
// finds its log missing after a crash, and does not open.
type Discard struct {
	last Position
	size int
}

// NewDiscard returns a Discard with no commits.
func NewDiscard() *Discard { return &Discard{last: Position{Log: newID()}} }

// Last returns the position after the last commit.
func (d *Discard) Last() Position { return d.last }

// Size returns the bytes of the commits since Rotate.
func (d *Discard) Size() int { return d.size }

// Rotate starts a new generation.
func (d *Discard) Rotate() { d.size = 0 }

// Append counts a commit.
func (d *Discard) Append(parts [][]byte) error {
	d.last.Sequence++
	for _, part := range parts {
		d.size += len(part)
	}
	return nil
}

// Close does nothing.
func (*Discard) Close() error { return nil }
