package query

import (
	"bytes"
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/txn"
)

type ranked[R any] struct {
	sortKey, position []byte
	row               R
}

// sort reads every result and puts them in order. With a limit it keeps only
// the best so far, and a record that cannot be among them is not decoded.
func (c *Cursor[R]) sort(ctx context.Context, r txn.Reader) error {
	var all []ranked[R]
	needed := c.needed()
	trim := func() {
		slices.SortFunc(all, func(a, b ranked[R]) int { return bytes.Compare(a.sortKey, b.sortKey) })
		if len(all) >= needed {
			clear(all[needed:])
			all, c.bar = all[:needed], all[needed-1].sortKey
		}
	}
	for !c.exhausted {
		c.chunk = chunk[R]{}
		if err := c.pull(ctx, r); err != nil {
			return err
		}
		var sortKeys []byte
		for i, row := range c.rows {
			start := len(sortKeys)
			sortKeys = c.Plan.appendSortKey(sortKeys, c.positions[i])
			all = append(all, ranked[R]{sortKeys[start:], c.positions[i], row})
		}
		if len(all)/2 >= needed || c.bar == nil && len(all) >= needed {
			trim()
		}
	}
	trim()
	c.chunk = chunk[R]{make([]R, len(all)), make([][]byte, len(all))}
	for i, item := range all {
		c.rows[i] = item.row
		c.positions[i] = item.position
	}
	return nil
}
