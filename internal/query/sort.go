package query

import (
	"bytes"
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/txn"
)

// sortRow is a result that waits to be sorted.
type sortRow[R any] struct {
	sortKey, position []byte
	row               R
}

// readAndSortAll sets the chunk to all the results, in order. With a limit it keeps
// only the best so far, and a record that cannot be among them is not decoded.
func (c *Cursor[R]) readAndSortAll(ctx context.Context, r txn.Reader) error {
	var best []sortRow[R]
	needed := c.rowsNeeded()
	for !c.source.exhausted {
		c.chunk = chunk[R]{}
		if err := c.readChunk(ctx, r); err != nil {
			return err
		}
		var sortKeys []byte
		for i, row := range c.rows {
			start := len(sortKeys)
			sortKeys = c.Plan.AppendSortKey(sortKeys, c.positions[i])
			best = append(best, sortRow[R]{sortKey: sortKeys[start:], position: c.positions[i], row: row})
		}
		// Sort as soon as that gives a cutoff, and then each time the rows have doubled.
		if c.sortCutoff == nil && len(best) >= needed || len(best)/2 >= needed {
			best = c.sortAndTrim(best, needed)
		}
	}
	best = c.sortAndTrim(best, needed)
	c.chunk = chunk[R]{rows: make([]R, len(best)), positions: make([][]byte, len(best))}
	for i, item := range best {
		c.rows[i] = item.row
		c.positions[i] = item.position
	}
	return nil
}

// sortAndTrim sorts rows and returns the first n. If it has that many, the last
// becomes the cursor's cutoff.
func (c *Cursor[R]) sortAndTrim(rows []sortRow[R], n int) []sortRow[R] {
	slices.SortFunc(rows, func(a, b sortRow[R]) int { return bytes.Compare(a.sortKey, b.sortKey) })
	if len(rows) < n {
		return rows
	}
	clear(rows[n:])
	c.sortCutoff = rows[n-1].sortKey
	return rows[:n]
}
