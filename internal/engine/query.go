package engine

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// Query is a query over a binding's entities.
type Query struct {
	Binding *Binding
	query.Spec
	With Joins
	// Filters run on whole entities, after the conditions.
	Filters []func(mem.Pointer) bool
}

// keyRows is a query.Rows that gives only keys.
type keyRows struct{ opener }

// Doc refuses a record whose references the document may not show.
func (k *keyRows) Doc() ([]byte, error) {
	if err := k.fit.indexable(k.rec); err != nil {
		return nil, k.fit.fail(k.key, err)
	}
	return k.opener.Doc()
}

func (k *keyRows) Make() (stores.Key, error) {
	return stores.Key{Space: k.fit.Name, Bytes: bytes.Clone(k.key)}, nil
}

// unreadRows is a query.Rows for a search that wants no entities.
type unreadRows opener

func (u *unreadRows) Expect(int)                   {}
func (u *unreadRows) Open(key, value []byte) error { return (*opener)(u).Open(key, value) }
func (u *unreadRows) Doc() ([]byte, error)         { return (*opener)(u).Doc() }
func (u *unreadRows) Make() (mem.Pointer, error)   { return nil, nil }

// search is a query under way. It is pooled, with its plan and its buffers.
type search struct {
	query.Cursor[mem.Pointer]
	opener
	reader txn.Reader
	plan   query.Plan
}

var searches = sync.Pool{New: func() any { return new(search) }}

// release ends the search. Its results stay valid.
func (s *search) release() {
	if s.Reset() && cap(s.scratch) < maxPooled {
		s.opener = opener{scratch: s.scratch}
		s.reader = nil
		s.plan = query.Plan{}
		searches.Put(s)
	}
}

// start plans the query, for a search that reads from where ctx says.
func (q *Query) start(ctx context.Context, chunk int) (*search, error) {
	r, err := q.Binding.db.reader(ctx)
	if err != nil {
		return nil, err
	}
	f, err := q.Binding.current()
	if err != nil {
		return nil, err
	}
	s := searches.Get().(*search)
	if err := f.queries.PlanInto(&s.plan, q.Spec); err != nil {
		return nil, err
	}
	q.prepare(s, f, &s.plan, r, chunk)
	return s, nil
}

// search returns the search for a plan that is made already.
func (q *Query) search(f *fit, plan *query.Plan, r txn.Reader, chunk int) *search {
	s := new(search)
	q.prepare(s, f, plan, r, chunk)
	return s
}

func (q *Query) prepare(s *search, f *fit, plan *query.Plan, r txn.Reader, chunk int) {
	s.fit = f
	s.reader = r
	// Another process may have changed a cached record, which would then fail
	// the test that its index entry has passed, and be found under neither value.
	s.Plan = plan
	s.Rows = &s.opener
	s.Chunk = chunk
	s.Fresh = !q.Binding.db.caps.Owned && plan.UsesIndex()
	if b, with, filters := q.Binding, q.With, q.Filters; len(filters) > 0 {
		s.Filter = func(ctx context.Context, rows []mem.Pointer) ([]bool, error) {
			keep := make([]bool, len(rows))
			err := b.attach(ctx, r, rows, with)
			for i := 0; err == nil && i < len(rows); i++ {
				keep[i] = !slices.ContainsFunc(filters, func(filter func(mem.Pointer) bool) bool { return !filter(rows[i]) })
			}
			return keep, err
		}
	}
}

// finish attaches the relations of results that were read together.
func (q *Query) finish(ctx context.Context, s *search, rows []mem.Pointer, err error) ([]mem.Pointer, error) {
	err = q.Binding.vouchFor(ctx, s.fit, err)
	switch {
	case err != nil:
	case len(q.Filters) == 0:
		err = q.Binding.attach(ctx, s.reader, rows, q.With)
	default:
		err = q.Binding.regroup(rows)
	}
	if err != nil {
		return nil, errs.InRecord(q.Binding.name, nil, err)
	}
	if rows == nil {
		rows = []mem.Pointer{}
	}
	return rows, nil
}

// regroup makes the lazy fields that filters left unloaded load together, and
// without those of the records that were filtered out.
func (b *Binding) regroup(records []mem.Pointer) error {
	for _, l := range b.links {
		if !l.Lazy {
			continue
		}
		unloaded := slices.DeleteFunc(slices.Clone(l.owners(records)), func(owner mem.Pointer) bool {
			_, loaded := l.Records(owner)
			return loaded
		})
		if err := l.postpone(unloaded); err != nil {
			return err
		}
	}
	return nil
}

// List returns the results.
func (q *Query) List(ctx context.Context) ([]mem.Pointer, error) {
	s, err := q.start(ctx, query.BulkChunk)
	if err != nil {
		return nil, err
	}
	rows, err := s.List(ctx, s.fit.through(s.reader))
	rows, err = q.finish(ctx, s, rows, err)
	s.release()
	return rows, err
}

// Count returns the number of results.
func (q Query) Count(ctx context.Context) (n int, err error) {
	q.Counting = true
	s, err := q.start(ctx, query.BulkChunk)
	if err != nil {
		return 0, err
	}
	if len(q.Filters) > 0 {
		s.Chunk = query.StreamChunk
	} else {
		s.Rows = (*unreadRows)(&s.opener)
	}
	n, err = s.Count(ctx, s.fit.through(s.reader))
	err = q.Binding.vouchFor(ctx, s.fit, err)
	s.release()
	if err != nil {
		return 0, errs.InRecord(q.Binding.name, nil, err)
	}
	return n, nil
}

// Page returns up to size results after a cursor, and the cursor for the next.
func (q Query) Page(ctx context.Context, cursor string, size int) (rows []mem.Pointer, next string, err error) {
	if size < 1 || q.Limited || q.Offset != 0 {
		return nil, "", errs.InRecord(q.Binding.name, nil, errs.New(errs.ErrInvalid, "Page needs a size above 0, and a query without Limit or Offset"))
	}
	q.Limited = true
	q.Limit = max(size+1, size) // one more shows whether a page follows
	s, err := q.start(ctx, query.BulkChunk)
	if err == nil && cursor != "" {
		err = s.Plan.StartAfter(cursor)
	}
	if err != nil {
		return nil, "", err
	}
	s.Track = true
	rows, err = s.List(ctx, s.fit.through(s.reader))
	if len(rows) > size {
		rows = rows[:size:size]
		next = s.Plan.PageCursor(s.Positions()[size-1])
	}
	rows, err = q.finish(ctx, s, rows, err)
	s.release()
	if err != nil {
		return nil, "", err
	}
	return rows, next, nil
}

// Explain describes how List would run.
func (q *Query) Explain() string {
	s, err := q.start(context.Background(), 0)
	switch {
	case err != nil:
		return "error: " + err.Error()
	case len(q.Filters) > 0:
		return s.Plan.Explain() + "; with a Filter function"
	}
	return s.Plan.Explain()
}
