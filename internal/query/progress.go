package query

import (
	"bytes"

	"github.com/kvmap/kvmap/internal/index"
	"github.com/kvmap/kvmap/stores"
)

// Progress is how far a Cursor on a Movable plan had read at one time. It stays
// valid while the cursor reads on. The zero value has read nothing.
type Progress struct {
	// branches are those that were begun.
	branches []branch
	// rest is the spans of the last that were left, the first from resume on.
	rest      spans
	resume    []byte
	backwards bool
}

// Progress returns how far the cursor has read. Call it after Next.
func (c *Cursor[R]) Progress() Progress {
	return Progress{branches: c.Plan.branches[:c.earlier+1], rest: c.rest, resume: bytes.Clone(c.resume), backwards: c.backwards()}
}

// Passed reports whether a record with this document lies in the part that was read.
func (p Progress) Passed(key, document []byte) bool {
	var entries index.Entries
	for i := range p.branches {
		x := p.branches[i].index
		if x == nil {
			if p.read(i, key) {
				return true
			}
			continue
		}
		if entries.Derive(x, key, document) != nil {
			continue // it cannot be in the index
		}
		for _, e := range entries.List {
			if p.read(i, e.Key) {
				return true
			}
		}
	}
	return false
}

// read reports whether a key of the ith branch's space lies in the part that was read.
func (p Progress) read(i int, key []byte) bool {
	if !p.branches[i].spans.contain(key) {
		return false
	}
	if i < len(p.branches)-1 || len(p.rest) == 0 {
		return true
	}
	next := stores.Range{Start: p.rest[0].lo, End: p.rest[0].hi, Resume: p.resume, Reverse: p.backwards}
	start, end := next.Bounds()
	if p.backwards {
		return !stores.Within(key, nil, end)
	}
	return !stores.Within(key, start, nil)
}
