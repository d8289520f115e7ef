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
	// pageRows bounds the rows that are wasted when a visit stops early. Only the last range of a
	// request is paged, since any range after a paged one would have to be read again.
	pageRows = 10_000
)

// rangeScan is the progress of one range of a scan. Its [remote.Cursor] keeps the limit and the
// place to resume.
//
// The driver does not use [remote.Scan], which holds each page in memory, where a page of large
// values would not fit. Here rows are visited as they arrive, so smaller pages and their round
// trips are not needed.
type rangeScan struct {
	remote.Cursor
	index int // among the ranges of the call
	visit func(int, stores.Entry) (bool, error)
	stamp rangeStamp
}

func (rd reader) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	results := make([]stores.Scanned, 0, len(ranges))
	for part := range splitRequests(ranges, maxRanges, func(r stores.Range) string { return r.Space }) {
		cursors := make([]rangeScan, len(part))
		for i, r := range part {
			cursors[i] = rangeScan{Cursor: remote.NewCursor(r), index: len(results) + i, visit: visit}
			if r.Stamp {
				cursors[i].stamp = newRangeStamp()
			}
		}
		for slices.ContainsFunc(cursors, func(c rangeScan) bool { return !c.Done }) {
			if err := rd.scanPage(ctx, cursors); err != nil {
				return nil, err
			}
		}
		for i := range cursors {
			results = append(results, cursors[i].result())
		}
	}
	return results, nil
}

// scanPage makes one request for the ranges that are not done.
func (rd reader) scanPage(ctx context.Context, cursors []rangeScan) error {
	return rd.sendRead(ctx, func(r *request) {
		tables := make([]*table, len(cursors))
		for i := range cursors {
			if !cursors[i].Done {
				tables[i] = r.table(cursors[i].Space)
			}
		}
		r.confirmMissingTables()
		r.needsIndexScans = true
		skipEmpty := func(pgconn.CommandTag) {
			for i := range cursors {
				cursors[i].Done = tables[i] == nil
			}
		}
		if len(r.missing) > 0 {
			r.onSuccess(skipEmpty) // their ranges are known to be empty only once that is confirmed
		} else {
			skipEmpty(pgconn.CommandTag{})
		}
		for i, t := range tables {
			if t != nil {
				cursors[i].queue(r, t, i == len(cursors)-1)
			}
		}
	})
}

// queue adds the query for the rest of the range, or if paged, for its next pageRows rows.
func (c *rangeScan) queue(r *request, t *table, paged bool) {
	page := c.Page(c.Limit)
	if paged && (page.Limit <= 0 || page.Limit > pageRows) {
		page.Limit = pageRows
	}
	from, args := t.rangeClauses(page.Start, page.End, rowLimit(&page))
	query := "SELECT key, value, expires" + from + " AND " + unexpiredSQL + orderByKey(c.Reverse) + " LIMIT $1::bigint"
	read := 0
	r.queueEntries(query, args, func(entry stores.Entry) error {
		read++
		if !c.Done {
			r.visitErr = c.visitRow(&entry)
		}
		return r.visitErr
	})
	r.onSuccess(func(pgconn.CommandTag) {
		if page.Limit <= 0 || read < page.Limit {
			c.Done = true
		}
	})
}

func (c *rangeScan) visitRow(e *stores.Entry) error {
	if c.Stamp {
		c.stamp.include(e)
	}
	more, err := c.visit(c.index, *e)
	c.Visited(e.Key, more)
	return err
}

func (c *rangeScan) result() stores.Scanned {
	s := stores.Scanned{Resume: c.Resumption()}
	if c.Stamp {
		s.Stamp = c.stamp.stamp()
	}
	return s
}

func (rd reader) Count(ctx context.Context, rng stores.Range) (n int, err error) {
	start, end := rng.Bounds()
	err = rd.sendRead(ctx, func(r *request) {
		t := r.table(rng.Space)
		r.confirmMissingTables()
		if t != nil {
			from, args := t.rangeClauses(start, end, rowLimit(&rng))
			r.needsIndexScans = true
			r.queueRow("SELECT count(*) FROM (SELECT"+from+" AND "+unexpiredSQL+" LIMIT $1::bigint) r", args, &n)
		}
	})
	return n, err
}
