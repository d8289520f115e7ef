package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/remote"
)

const (
	// maxRanges is the most ranges in a request.
	maxRanges = 1000
	// pageRows bounds what is read in vain when a visit stops early. Only the last
	// range of a request is paged, since those after it would have to be read again.
	pageRows = 10_000
)

// cursor is one range of a scan. Rows are visited as they arrive, and not held in
// pages for remote.Scan, since a page of large values would not fit in memory.
type cursor struct {
	remote.Cursor
	place int
	visit func(int, stores.Entry) (bool, error)
	stamp rangeStamp
}

func (e *engine) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	results := make([]stores.Scanned, 0, len(ranges))
	for part := range byTables(ranges, maxRanges, func(r stores.Range) string { return r.Space }) {
		cursors := make([]cursor, len(part))
		for i, r := range part {
			cursors[i] = (cursor{Cursor: remote.NewCursor(r), place: len(results) + i, visit: visit})
			if r.Stamp {
				cursors[i].stamp = newRangeStamp()
			}
		}
		for slices.ContainsFunc(cursors, func(c cursor) bool { return !c.Done }) {
			if err := e.scanPage(ctx, cursors); err != nil {
				return nil, err
			}
		}
		for i := range cursors {
			results = append(results, cursors[i].result())
		}
	}
	return results, nil
}

func (e *engine) scanPage(ctx context.Context, cursors []cursor) error {
	return e.send(ctx, func(r *request) {
		tables := make([]*table, len(cursors))
		for i := range cursors {
			if !cursors[i].Done {
				tables[i] = r.table(cursors[i].Space)
			}
		}
		r.probe()
		// Once the probe has passed, a range without a table is known to be empty.
		r.planByIndex()
		r.then(func(pgconn.CommandTag) {
			for i := range cursors {
				cursors[i].Done = tables[i] == nil
			}
		})
		for i, t := range tables {
			if t != nil {
				cursors[i].queue(r, t, i == len(cursors)-1)
			}
		}
	})
}

func (c *cursor) queue(r *request, t *table, paged bool) {
	page := c.Page(c.Limit)
	if paged && (page.Limit <= 0 || page.Limit > pageRows) {
		page.Limit = pageRows
	}
	from, args := t.within(page.Start, page.End, rowLimit(&page))
	query := "SELECT key, value, expires" + from + " AND " + live + orderByKey(c.Reverse) + " LIMIT $1::bigint"
	var entry stores.Entry
	read := 0
	r.rows(query, args, entryColumns(&entry), func() error {
		read++
		if !c.Done {
			r.stopped = c.advance(&entry)
		}
		return r.stopped
	})
	r.then(func(pgconn.CommandTag) {
		if page.Limit <= 0 || read < page.Limit {
			c.Done = true
		}
	})
}

func (c *cursor) advance(e *stores.Entry) error {
	if c.Stamp {
		c.stamp.include(e)
	}
	more, err := c.visit(c.place, *e)
	c.Visited(e.Key, more)
	return err
}

func (c *cursor) result() stores.Scanned {
	s := stores.Scanned{Resume: c.Resumption()}
	if c.Stamp {
		s.Stamp = c.stamp.stamp()
	}
	return s
}

func (e *engine) Count(ctx context.Context, rng stores.Range) (n int, err error) {
	start, end := rng.Bounds()
	err = e.send(ctx, func(r *request) {
		t := r.table(rng.Space)
		r.probe()
		if t != nil {
			from, args := t.within(start, end, rowLimit(&rng))
			r.planByIndex()
			r.row("SELECT count(*) FROM (SELECT"+from+" AND "+live+" LIMIT $1::bigint) r", args, &n)
		}
	})
	return n, err
}
