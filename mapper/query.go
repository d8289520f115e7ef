package mapper

import (
	"context"
	"iter"
	"slices"

	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
)

// Query selects records. It is an immutable value, made by [Collection.Where].
//
// Results are in key order unless OrderBy says otherwise. Outside a transaction,
// each result matched when it was read, and a record that does not change
// meanwhile appears exactly once.
type Query[T any] struct {
	query engine.Query
	err   error
}

// check returns what went wrong in building the query.
func (q *Query[T]) check() error {
	if q.query.Collection == nil {
		return errs.New(ErrInvalid, "the Query is a zero value: get one from Collection.Where")
	}
	return q.err
}

// Where adds conditions, which must all hold.
func (q Query[T]) Where(conds ...Cond) Query[T] {
	q.query.Conds = concat(q.query.Conds, conds)
	return q
}

// Filter keeps the records for which keep returns true. It applies after the
// conditions, and before Offset and Limit. No index can serve it.
func (q Query[T]) Filter(keep func(*T) bool) Query[T] {
	if keep == nil && q.check() == nil {
		q.err = errs.InRecord(q.query.Collection.Name(), nil, errs.New(ErrInvalid, "the Filter function is nil"))
	}
	q.query.Filters = append(slices.Clip(q.query.Filters), func(p mem.Pointer) bool { return keep(mem.As[T](p)) })
	return q
}

// With loads relations with the results, besides those of [Collection.With].
func (q Query[T]) With(joins ...string) Query[T] {
	if q.check() == nil {
		q.query.With, q.err = q.query.Collection.Extend(q.query.With, joins)
	}
	return q
}

// OrderBy sorts by fields, after any that were given before. A leading minus
// sign descends, as in "-Created". Ties go by key, in the last field's direction.
func (q Query[T]) OrderBy(fields ...string) Query[T] {
	q.query.Order = slices.Concat(q.query.Order, fields)
	return q
}

// Limit keeps the first n results; 0 keeps none. Count, Update and Delete honour it.
func (q Query[T]) Limit(n int) Query[T] {
	q.query.Limit = n
	q.query.Limited = true
	return q
}

// Offset skips the first n results. To go through many, Page costs less.
func (q Query[T]) Offset(n int) Query[T] {
	q.query.Offset = n
	return q
}

// List returns the results.
func (q Query[T]) List(ctx context.Context) ([]*T, error) {
	if err := q.check(); err != nil {
		return nil, err
	}
	var found []mem.Pointer
	_, err := q.query.Collection.Observe(ctx, "list", func(ctx context.Context) (_ int, err error) {
		found, err = q.query.List(ctx)
		return len(found), err
	})
	return mem.Typed[T](found), err
}

// All yields the results, in bounded memory: a large sort uses a temporary file.
// An error is the last thing it yields. The loop may use the DB freely, writes included.
// Without OrderBy, Limit or Offset, the order is whichever is fastest.
//
// Outside a transaction, a record that changes during the loop may be missed, or
// appear again if another process has moved it ahead in an index. One that the loop
// has met and writes, at once or later, does not appear again.
func (q Query[T]) All(ctx context.Context) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		if err := q.check(); err != nil {
			yield(nil, err)
			return
		}
		if q.query.Collection.Observers() != nil {
			q.yieldObserved(ctx, yield)
			return
		}
		q.query.All(ctx)(func(p mem.Pointer, err error) bool { return yield(mem.As[T](p), err) })
	}
}

// First returns the first result, or ErrNotFound.
func (q Query[T]) First(ctx context.Context) (*T, error) {
	found, err := q.atMostOne().List(ctx)
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, errs.InRecord(q.query.Collection.Name(), nil, ErrNotFound)
	}
	return found[0], nil
}

// Exists reports whether there is a result. It stops at the first, and reads no
// record where Count would read none.
func (q Query[T]) Exists(ctx context.Context) (bool, error) {
	n, err := q.atMostOne().Count(ctx)
	return n > 0, err
}

func (q Query[T]) atMostOne() Query[T] {
	if q.query.Limited && q.query.Limit <= 1 {
		return q
	}
	return q.Limit(1)
}

// Count returns the number of results. Where an index or the key settles every
// condition, it reads no records.
func (q Query[T]) Count(ctx context.Context) (int, error) {
	if err := q.check(); err != nil {
		return 0, err
	}
	return q.query.Collection.Observe(ctx, "count", q.query.Count)
}

// Update lets fn change each result, writes it, and returns how many it wrote,
// also with an error. It commits batch by batch, unless ctx is a transaction's.
// A query without a condition updates every record.
//
// Each record is read again in its batch, and skipped if it no longer matches. It
// is changed once, even if that moves it in the index being read. As in
// [Collection.Modify], fn may run again on a fresh copy, and cannot change the
// key. Its error undoes the batch and ends the call. On an unordered store each record
// is written on its own, and the error may be a [*PartialError].
func (q Query[T]) Update(ctx context.Context, fn func(*T) error) (int, error) {
	if err := q.check(); err != nil {
		return 0, err
	}
	if fn == nil {
		return 0, errNilArgument
	}
	return q.query.Collection.Observe(ctx, "update_where", func(ctx context.Context) (_ int, err error) {
		return q.query.Update(ctx, func(p mem.Pointer) error { return fn(mem.As[T](p)) })
	})
}

// Delete removes the results and returns how many, also with an error. It
// commits batch by batch, unless ctx is a transaction's. A query without a
// condition or a Filter is ErrInvalid.
func (q Query[T]) Delete(ctx context.Context) (int, error) {
	if err := q.check(); err != nil {
		return 0, err
	}
	return q.query.Collection.Observe(ctx, "delete_where", q.query.Delete)
}

// Page returns up to size results that follow a cursor, and the cursor for the
// next page. An empty cursor starts, and an empty next ends.
//
// A cursor is a position in the query's order, so the conditions may change from
// page to page. It is URL-safe, survives restarts and changes to the records, and
// cannot widen the query. One that is damaged, or is from another entity or
// OrderBy, is ErrInvalid, as is a query with Limit or Offset.
func (q Query[T]) Page(ctx context.Context, cursor string, size int) (page []*T, next string, err error) {
	if err := q.check(); err != nil {
		return nil, "", err
	}
	var found []mem.Pointer
	_, err = q.query.Collection.Observe(ctx, "page", func(ctx context.Context) (_ int, err error) {
		found, next, err = q.query.Page(ctx, cursor, size)
		return len(found), err
	})
	return mem.Typed[T](found), next, err
}

// Explain says in one line how List would run, or why it would fail.
func (q Query[T]) Explain() string {
	if err := q.check(); err != nil {
		return "error: " + err.Error()
	}
	return q.query.Explain()
}
