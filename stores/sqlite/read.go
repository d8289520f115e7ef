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

// view reads a session's entries as they are at one time. It is a [check.State].
type view struct {
	*session
	names
	now int64
}

func (e *engine) view(s *session) *view { return &view{s, e.names, time.Now().UnixMilli()} }

// read runs fn on a reader. Several statements are faster in one transaction.
func (e *engine) read(ctx context.Context, statements int, fn func(*view) error) error {
	return e.readers.with(ctx, func(s *session) error {
		if statements <= 1 {
			return fn(e.view(s))
		}
		return s.snapshot(func() error { return fn(e.view(s)) })
	})
}

const live = "(expires = 0 OR expires > ?)"

// Lookup finds an entry.
func (v *view) Lookup(space string, key []byte) (e stores.Entry, found bool, err error) {
	if !sqlstore.ValidSpace(space) {
		return e, false, nil
	}
	var expires sql.NullInt64
	err = v.row("SELECT expires, value FROM "+v.table(space)+" WHERE key = ? AND "+live, []any{key, v.now}, &expires, &e.Value)
	e.Key = key
	e.Expires = expires.Int64
	return e, expires.Valid && err == nil, err
}

// RangeStamp returns the stamp that a scan of the whole range would give.
func (v *view) RangeStamp(space string, start, end []byte) (stores.Stamp, error) {
	r := stores.Range{Space: space, Start: start, End: end, Stamp: true}
	scanned, err := v.scan(&r, func(stores.Entry) (bool, error) { return true, nil })
	return scanned.Stamp, err
}

// from returns the clauses that pick a range's entries.
func (v *view) from(r *stores.Range) (clauses string, args []any) {
	start, end := r.Bounds()
	clauses, args = " FROM "+v.table(r.Space)+" WHERE "+live+" AND key >= ?", []any{v.now, sqlstore.NotNull(start)}
	if len(end) > 0 {
		clauses = clauses + " AND key < ?"
		args = append(args, end)
	}
	return clauses, args
}

func (v *view) scan(r *stores.Range, visit func(stores.Entry) (bool, error)) (scanned stores.Scanned, err error) {
	if !sqlstore.ValidSpace(r.Space) {
		return scanned, nil
	}
	from, args := v.from(r)
	query := "SELECT key, expires, value" + from + " ORDER BY key"
	if r.Reverse {
		query += " DESC"
	}
	var e stores.Entry
	visited := 0
	order := newSequence(r)
	dest := []any{(*sql.RawBytes)(&e.Key), &e.Expires, (*sql.RawBytes)(&e.Value)}
	err = v.rows(query, args, dest, func() (bool, error) {
		if !order.admits(e.Key) {
			return false, damaged(errors.New("the keys of " + r.Space + " are out of order"))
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

// sequence is what is left of a range. SQLite trusts the order of an index, so past a
// damaged key a scan could leave its range, or be resumed from that key for ever.
type sequence struct {
	start, end []byte
	reverse    bool
}

func newSequence(r *stores.Range) sequence {
	start, end := r.Bounds()
	return sequence{bytes.Clone(start), bytes.Clone(end), r.Reverse}
}

func (s *sequence) admits(key []byte) bool {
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

func (e *engine) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	return e.read(ctx, len(keys), func(v *view) (err error) {
		for i := 0; i < len(keys) && err == nil; i++ {
			entry, found, failure := v.Lookup(keys[i].Space, keys[i].Bytes)
			err = failure
			if found {
				if keys[i].Stamp {
					entry.Stamp = check.Stamp(&entry)
				}
				err = visit(i, entry)
			}
			if err == nil && (i+1)%contextInterval == 0 {
				err = ctx.Err()
			}
		}
		return err
	})
}

func (e *engine) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	results := make([]stores.Scanned, len(ranges))
	err := e.read(ctx, len(ranges), func(v *view) (err error) {
		for i := 0; i < len(ranges) && err == nil; i++ {
			err = ctx.Err()
			if err == nil {
				results[i], err = v.scan(&ranges[i], func(e stores.Entry) (bool, error) { return visit(i, e) })
			}
		}
		return err
	})
	return results, err
}

func (e *engine) Count(ctx context.Context, r stores.Range) (n int, err error) {
	if !sqlstore.ValidSpace(r.Space) {
		return 0, nil
	}
	if r.Limit <= 0 {
		r.Limit = -1
	}
	err = e.read(ctx, 1, func(v *view) error {
		from, args := v.from(&r)
		err := v.prepared("SELECT count(*) FROM (SELECT 1"+from+" LIMIT ?)", func(stmt *sql.Stmt) error {
			return stmt.QueryRowContext(ctx, append(args, r.Limit)...).Scan(&n)
		})
		v.broken = ctx.Err() != nil // it may still be marked as interrupted
		return ignoreMissingTable(err)
	})
	return n, err
}

const listTables = "SELECT name FROM sqlite_schema WHERE type = 'table'"

func (e *engine) Spaces(ctx context.Context) (spaces []string, err error) {
	err = e.readers.with(ctx, func(s *session) error {
		tables, err := s.texts(listTables)
		for _, table := range tables {
			if space, ok := e.space(table); ok {
				spaces = append(spaces, space)
			}
		}
		return err
	})
	slices.Sort(spaces)
	return spaces, err
}
