package query

import (
	"bytes"

	"github.com/kvmap/kvmap/internal/index"
	"github.com/kvmap/kvmap/internal/query/cond"
	"github.com/kvmap/kvmap/internal/query/planner"
	"github.com/kvmap/kvmap/internal/query/span"
	"github.com/kvmap/kvmap/stores"
)

// Progress is a snapshot of how far a Cursor has read, where MayRepeatAfterWrite holds. It stays
// valid while the cursor reads on. The zero value has read nothing.
type Progress struct {
	// branches are those that were begun. All but the last were finished.
	branches []planner.Branch
	// remaining and resume are as in candidateSource, for the last branch.
	remaining []span.Span
	resume    []byte
	backwards bool
}

// Progress returns how far the cursor has read. Call it after Next.
func (c *Cursor[R]) Progress() Progress {
	if !c.Plan.MayRepeatAfterWrite() {
		return Progress{} // the cursor has changed to an alternative
	}
	return Progress{
		branches:  c.Plan.Branches[:c.source.branchIndex+1],
		remaining: c.source.remaining,
		resume:    bytes.Clone(c.source.resume),
		backwards: c.Plan.ScansBackwards(),
	}
}

// HasRead reports whether a record with this document lies in the part that was read.
func (p Progress) HasRead(key, document []byte) bool {
	var entries index.Entries
	var matcher cond.Matcher
	for i := range p.branches {
		x := p.branches[i].Index
		if x == nil {
			if p.hasRead(i, key) {
				return true
			}
			continue
		}
		if err := entries.Derive(x, key, document); err != nil {
			continue // such a record cannot be in the index
		}
		if accepted, err := p.branches[i].Intersection.Accepts(&matcher, document); err != nil || !accepted {
			continue
		}
		for _, e := range entries.List {
			if p.hasRead(i, e.Key) {
				return true
			}
		}
	}
	return false
}

// hasRead reports whether a key of the ith branch's space lies in the part that was read.
func (p Progress) hasRead(i int, key []byte) bool {
	if !p.branches[i].Spans.Contains(key) {
		return false
	}
	if i < len(p.branches)-1 || len(p.remaining) == 0 {
		return true
	}
	if b := &p.branches[i]; b.MergedColumns > 0 {
		// The cursor has read all the spans equally far.
		_, rest := b.CutColumns(b.MergedColumns, key)
		order := bytes.Compare(rest, p.resume)
		return p.resume != nil && (bytes.HasPrefix(p.resume, rest) || order > 0 == p.backwards)
	}
	next := stores.Range{Start: p.remaining[0].Lo, End: p.remaining[0].Hi, Resume: p.resume, Reverse: p.backwards}
	start, end := next.Bounds()
	if p.backwards {
		return !stores.Within(key, nil, end)
	}
	return !stores.Within(key, start, nil)
}
