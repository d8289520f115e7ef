package query

import (
	"context"
	"math"

	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// Count returns the number of results of a plan in any order. Where the ranges
// that it scans settle every condition, it reads no record.
func (c *Cursor[R]) Count(ctx context.Context, r txn.Reader) (n int, err error) {
	p := c.Plan
	if b := &p.branches[0]; p.table.ordered && c.Filter == nil && p.exact() {
		if len(p.branches) > 1 || b.repeats {
			p.mode = merged // drops repeats by their keys alone
		} else if len(b.spans) == 1 && !p.spec.Limited {
			n, err := r.Count(ctx, stores.Range{Space: b.space, Start: b.spans[0].lo, End: b.spans[0].hi})
			return max(n-p.spec.Offset, 0), err
		}
	}
	c.start()
	offset := c.skip
	most := c.needed()
	for c.counting = true; c.left > 0 && n < most && !c.exhausted; n += len(c.rows) {
		c.chunk = chunk[R]{}
		c.skip = min(most-n, math.MaxInt32)
		if err := c.pull(ctx, r); err != nil {
			return 0, err
		}
	}
	return max(min(n, most)-offset, 0), ctx.Err()
}
