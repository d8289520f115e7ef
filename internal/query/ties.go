package query

import (
	"bytes"
	"context"

	"github.com/kvmap/kvmap/internal/txn"
)

// tieLimit finds where a plan that sorts only ties can stop reading.
type tieLimit struct {
	// results counts those that have gone to the sort.
	results int
	// lastGroup is nil until they reach the limit. Then it is the tie group of the one that did.
	lastGroup []byte
	// sorted has the keys of those results, while an alternative may take over and find them again.
	sorted map[string]bool
}

// finishTies follows the reading of each chunk. It does nothing unless the cursor sorts only ties,
// or did so until it changed its plan.
func (c *Cursor[R]) finishTies(ctx context.Context, r txn.Reader) error {
	if !c.Plan.SortsOnlyTies() {
		c.dropAlreadySorted()
		return nil
	}
	c.stopAfterLastTie()
	if c.choice.counters == nil {
		return nil
	}
	if c.ties.sorted == nil {
		c.ties.sorted = map[string]bool{}
	}
	for _, position := range c.positions {
		c.ties.sorted[string(c.Plan.KeyAt(position))] = true
	}
	return c.choosePlan(ctx, r)
}

func (c *Cursor[R]) dropAlreadySorted() {
	if len(c.ties.sorted) == 0 {
		return
	}
	keep := make([]bool, len(c.positions))
	for i, position := range c.positions {
		keep[i] = !c.ties.sorted[string(c.Plan.KeyAt(position))]
	}
	c.retain(0, keep)
}

// stopAfterLastTie ends the scan once the chunk that was just read goes beyond the last
// record that the sort could put within the limit.
func (c *Cursor[R]) stopAfterLastTie() {
	s := &c.source
	t := &c.ties
	missing := c.rowsNeeded() - t.results
	t.results += len(c.positions)
	if missing > 0 && missing <= len(c.positions) {
		key := c.Plan.KeyAt(c.positions[missing-1])
		// A record that has moved meanwhile may have two entries. The later one is safe.
		for i, candidate := range s.keys {
			if bytes.Equal(candidate.Bytes, key) {
				t.lastGroup = bytes.Clone(c.Plan.TieGroup(s.entryKeys[i]))
			}
		}
	}
	if t.lastGroup == nil || len(s.entryKeys) == 0 {
		return
	}
	if !bytes.Equal(c.Plan.TieGroup(s.entryKeys[len(s.entryKeys)-1]), t.lastGroup) {
		s.exhausted = true
	}
}
