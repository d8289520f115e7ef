package remote

import (
	"bytes"

	"github.com/kvmap/kvmap/stores"
)

// Cursor is the progress of a scan over one range of an ordered store. It outlasts a
// page, and a request that fails halfway. A driver that calls [Scan] needs none.
//
// Until Done is set, the driver requests [Cursor.Page], and calls [Cursor.Visited] after
// each entry that it visits.
type Cursor struct {
	// Range is what is left: Resume is the last key seen, and Limit counts down.
	stores.Range
	// Done says that no more entries are wanted. The driver sets it at the range's end.
	Done bool
	// stoppedEarly says that the limit or the visit ended the scan, so the range may go on.
	stoppedEarly bool
}

// NewCursor returns a cursor at the start of r.
func NewCursor(r stores.Range) Cursor {
	r.Resume = bytes.Clone(r.Resume)
	return Cursor{Range: r}
}

// Page returns the range to request for up to limit more entries, or with 0 for all.
// It has narrowed bounds in place of a Resume.
func (c *Cursor) Page(limit int) stores.Range {
	page := c.Range
	start, end := c.Bounds()
	page.Start = start
	page.End = bytes.Clone(end) // in reverse this is c.Resume, which Skip overwrites
	page.Resume = nil
	page.Limit = limit
	return page
}

// Skip moves past an entry that does not count towards the limit, such as an expired one.
func (c *Cursor) Skip(key []byte) { c.Resume = append(c.Resume[:0], key...) }

// Visited moves past an entry. more is what its visit returned.
func (c *Cursor) Visited(key []byte, more bool) {
	c.Skip(key)
	if !more || c.Limit == 1 {
		c.Done = true
		c.stoppedEarly = true
	} else if c.Limit > 0 {
		c.Limit--
	}
}

// Resumption returns the Resume of the range's [stores.Scanned], once the scan has ended.
func (c *Cursor) Resumption() []byte {
	if !c.stoppedEarly {
		return nil
	}
	return c.Resume
}
