package sqlite

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/sqlstore"
	"github.com/kvmap/kvmap/stores/kit/check"
)

// view is a session with the store's table names, and one time by which to judge expiry. It is a
// [check.State].
type view struct {
	*session
	tableNames
	now int64 // Unix milliseconds
}

func (e *engine) view(s *session) *view { return &view{s, e.tableNames, time.Now().UnixMilli()} }

// reader has the reads that the store and its snapshots share.
type reader struct {
	// withView runs fn, which will run that many statements.
	withView func(ctx context.Context, statements int, fn func(*view) error) error
}

// read runs fn on one of the readers. If fn will run several statements, they share a transaction,
// which is faster.
func (e *engine) read(ctx context.Context, statements int, fn func(*view) error) error {
	return e.readers.withSession(ctx, func(s *session) error {
		if statements <= 1 {
			return fn(e.view(s))
		}
		return s.inReadTransaction(func() error { return fn(e.view(s)) })
	})
}

// unexpiredSQL selects the rows that a read sees. Its parameter is the time.
const unexpiredSQL = "(expires = 0 OR expires > ?)"

// Lookup implements [check.State].
func (v *view) Lookup(space string, key []byte) (e stores.Entry, found bool, err error) {
	if !sqlstore.ValidSpace(space) {
		return stores.Entry{}, false, nil
	}
	var expires sql.NullInt64 // stays NULL if there is no row
	query := "SELECT expires, value FROM " + v.table(space) + " WHERE key = ? AND " + unexpiredSQL
	if err := v.queryRow(query, []any{key, v.now}, &expires, &e.Value); err != nil {
		return stores.Entry{}, false, err
	}
	e.Key = key
	e.Expires = expires.Int64
	return e, expires.Valid, nil
}

// RangeStamp returns the stamp that a scan of the whole range would give.
func (v *view) RangeStamp(space string, start, end []byte) (stores.Stamp, error) {
	r := stores.Range{Space: space, Start: start, End: end, Stamp: true}
	scanned, err := v.scan(&r, func(stores.Entry) (bool, error) { return true, nil })
	return scanned.Stamp, err
}

// rangeClauses returns the FROM and WHERE clauses for a range's entries, with their arguments.
func (v *view) rangeClauses(r *stores.Range) (clauses string, args []any) {
	start, end := r.Bounds()
	clauses = " FROM " + v.table(r.Space) + " WHERE " + unexpiredSQL + " AND key >= ?"
	args = []any{v.now, sqlstore.NotNull(start)}
	if len(end) > 0 {
		clauses += " AND key < ?"
		args = append(args, end)
	}
	return clauses, args
}

func (v *view) scan(r *stores.Range, visit func(stores.Entry) (bool, error)) (scanned stores.Scanned, err error) {
	if !sqlstore.ValidSpace(r.Space) {
		return scanned, nil
	}
	from, args := v.rangeClauses(r)
	query := "SELECT key, expires, value" + from + " ORDER BY key"
	if r.Reverse {
		query += " DESC"
	}
	var e stores.Entry
	visited := 0
	order := newOrderCheck(r)
	dest := []any{(*sql.RawBytes)(&e.Key), &e.Expires, (*sql.RawBytes)(&e.Value)}
	err = v.queryRows(query, args, dest, func() (bool, error) {
		if !order.accept(e.Key) {
			return false, corruptionError(errors.New("the keys of " + r.Space + " are out of order"))
		}
		if r.Stamp {
			check.Include(&scanned.Stamp, &e)
		}
		more, err := visit(e)
		visited++
		if !more || visited == r.Limit {
			scanned.Resume = bytes.Clone(e.Key)
		}
		return scanned.Resume == nil, err
	})
	return scanned, err
}

// orderCheck verifies that a scan's keys come in order and stay within its range. SQLite trusts its
// index, so after a damaged key a scan could leave the range, or resume from that key for ever.
type orderCheck struct {
	start, end []byte // the part of the range that is left
	reverse    bool
}

func newOrderCheck(r *stores.Range) orderCheck {
	start, end := r.Bounds()
	return orderCheck{bytes.Clone(start), bytes.Clone(end), r.Reverse}
}

// accept reports whether key may come next, and if so narrows the range to what follows it.
func (s *orderCheck) accept(key []byte) bool {
	if len(key) == 0 || !stores.Within(key, s.start, s.end) {
		return false
	}
	if s.reverse {
		s.end = append(s.end[:0], key...)
	} else {
		s.start = append(append(s.start[:0], key...), 0)
	}
	return true
}

func (rd reader) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	return rd.withView(ctx, len(keys), func(v *view) error {
		for i := range keys {
			entry, found, err := v.Lookup(keys[i].Space, keys[i].Bytes)
			if err != nil {
				return err
			}
			if found {
				if keys[i].Stamp {
					entry.Stamp = check.Stamp(&entry)
				}
				if err := visit(i, entry); err != nil {
					return err
				}
			}
			if (i+1)%contextInterval == 0 && ctx.Err() != nil {
				return ctx.Err()
			}
		}
		return nil
	})
}

func (rd reader) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	results := make([]stores.Scanned, len(ranges))
	err := rd.withView(ctx, len(ranges), func(v *view) error {
		for i := range ranges {
			if err := ctx.Err(); err != nil {
				return err
			}
			scanned, err := v.scan(&ranges[i], func(e stores.Entry) (bool, error) { return visit(i, e) })
			if err != nil {
				return err
			}
			results[i] = scanned
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

func (rd reader) Count(ctx context.Context, r stores.Range) (n int, err error) {
	if !sqlstore.ValidSpace(r.Space) {
		return 0, nil
	}
	if r.Limit <= 0 {
		r.Limit = -1 // SQLite's LIMIT for all rows
	}
	err = rd.withView(ctx, 1, func(v *view) error {
		from, args := v.rangeClauses(&r)
		err := v.withStatement("SELECT count(*) FROM (SELECT 1"+from+" LIMIT ?)", func(stmt *sql.Stmt) error {
			return stmt.QueryRowContext(ctx, append(args, r.Limit)...).Scan(&n)
		})
		v.broken = ctx.Err() != nil // it may still be marked as interrupted
		return ignoreMissingTable(err)
	})
	return n, err
}

const listTablesSQL = "SELECT name FROM sqlite_schema WHERE type = 'table'"

func (rd reader) Spaces(ctx context.Context) (spaces []string, err error) {
	err = rd.withView(ctx, 1, func(v *view) error {
		tables, err := v.queryStrings(listTablesSQL)
		if err != nil {
			return err
		}
		for _, table := range tables {
			if space, ok := v.space(table); ok {
				spaces = append(spaces, space)
			}
		}
		return nil
	})
	slices.Sort(spaces)
	return spaces, err
}
