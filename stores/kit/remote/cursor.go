package remote

import (
	"bytes"

	"github.com/kvmap/kvmap/stores"
)

// Cursor is the progress of a scan over one range. It outlasts a page, and a
// request that fails halfway.
type Cursor struct {
	// Range is what is left.
	stores.Range
	// Done says that nothing more is wanted. The driver sets it at the range's end.
	Done bool
	// cut says that the range may go on.
	cut bool
}

// NewCursor returns a cursor at the start of r.
func NewCursor(r stores.Range) Cursor {
	r.Resume = bytes.Clone(r.Resume)
	return Cursor{Range: r}
}

// Page returns the range for up to limit more entries, or with 0 for all. It has no Resume.
func (c *Cursor) Page(limit int) stores.Range {
	page := c.Range
	start, end := c.Bounds()
	page.Start = start
	page.End = bytes.Clone(end)
	page.Resume = nil
	page.Limit = limit
	return page
}

// Skip moves past an entry that does not count.
func (c *Cursor) Skip(key []byte) { c.Resume = append(c.Resume[:0], key...) }

// Visited moves past an entry, whose visit has returned more.
func (c *Cursor) Visited(key []byte, more bool) {
	c.Skip(key)
	if !more || c.Limit == 1 {
		c.Done = true
		c.cut = true
	} else if c.Limit > 0 {
		c.Limit--
	}
}

// Resumption is [stores.Scanned.Resume].
func (c *Cursor) Resumption() []byte {
	if !c.cut {
		return nil
	}
	return c.Resume
}
