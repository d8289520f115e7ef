package query

import (
	"context"

	"github.com/kvmap/kvmap/internal/query/planner"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// Count returns the number of results of a plan whose Spec has Counting set. Where
// the spans that it scans decide every condition, it reads no record.
func (c *Cursor[R]) Count(ctx context.Context, r txn.Reader) (int, error) {
	p := c.Plan
	if !p.Table.Ordered || c.Filter != nil || !p.Exact() {
		return c.countByChunks(ctx, r)
	}
	b := &p.Branches[0]
	if len(p.Branches) > 1 || b.Repeats {
		p.Mode = planner.Merged // a merge drops duplicates by their keys alone
		return c.countByChunks(ctx, r)
	}
	if len(b.Spans) != 1 || p.Spec.Limited || b.Intersection != nil {
		return c.countByChunks(ctx, r)
	}
	n, err := r.Count(ctx, stores.Range{Space: b.Space, Start: b.Spans[0].Lo, End: b.Spans[0].Hi})
	if err != nil {
		return 0, err
	}
	return max(n-p.Spec.Offset, 0), nil
}

func (c *Cursor[R]) countByChunks(ctx context.Context, r txn.Reader) (int, error) {
	c.start()
	c.counting = true
	if c.beginParallel() {
		defer c.endParallel()
	}
	needed := c.rowsNeeded()
	n := 0
	for c.limitLeft > 0 && n < needed && !c.source.exhausted {
		c.chunk = chunk[R]{}
		// No row is returned, so the cursor reads as if it had to skip all that are left.
		c.offsetLeft = needed - n
		if err := c.choosePlan(ctx, r); err != nil {
			return 0, err
		}
		if err := c.readChunk(ctx, r); err != nil {
			return 0, err
		}
		n += c.size()
	}
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	return max(min(n, needed)-c.Plan.Spec.Offset, 0), nil
}
