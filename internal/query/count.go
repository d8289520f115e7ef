package query

import (
	"context"
	"math"

	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// Count returns the number of results of a plan whose Spec has Counting set. Where
// the spans that it scans decide every condition, it reads no record.
func (c *Cursor[R]) Count(ctx context.Context, r txn.Reader) (int, error) {
	p := c.Plan
	if !p.table.ordered || c.Filter != nil || !p.exact() {
		return c.countByChunks(ctx, r)
	}
	b := &p.branches[0]
	if len(p.branches) > 1 || b.repeats {
		p.mode = merged // a merge drops duplicates by their keys alone
		return c.countByChunks(ctx, r)
	}
	if len(b.spans) != 1 || p.spec.Limited {
		return c.countByChunks(ctx, r)
	}
	n, err := r.Count(ctx, stores.Range{Space: b.space, Start: b.spans[0].lo, End: b.spans[0].hi})
	if err != nil {
		return 0, err
	}
	return max(n-p.spec.Offset, 0), nil
}

func (c *Cursor[R]) countByChunks(ctx context.Context, r txn.Reader) (int, error) {
	c.start()
	c.counting = true
	needed := c.rowsNeeded()
	n := 0
	for c.limitLeft > 0 && n < needed && !c.source.exhausted {
		c.chunk = chunk[R]{}
		// No row is returned, so the cursor reads as if it had to skip all that are left.
		c.offsetLeft = min(needed-n, math.MaxInt32)
		if err := c.readChunk(ctx, r); err != nil {
			return 0, err
		}
		n += len(c.rows)
	}
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	return max(min(n, needed)-c.Plan.spec.Offset, 0), nil
}
