package engine

import (
	"context"

	"github.com/kvmap/kvmap/internal/engine/join"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/txn"
)

// Query is a query over a collection.
type Query struct {
	Collection *Collection
	query.Spec
	With join.Tree
	// Saving is for Update.
	Saving join.Tree
	// Filters run on whole structs, after the conditions.
	Filters []func(mem.Pointer) bool
}

// List returns the results, which are never a nil slice.
func (q *Query) List(ctx context.Context) ([]mem.Pointer, error) {
	s, err := q.start(ctx, query.BulkChunk)
	if err != nil {
		return nil, err
	}
	results, err := s.rest(ctx)
	s.release()
	if err != nil {
		return nil, err
	}
	return emptyIfNil(results), nil
}

func emptyIfNil(results []mem.Pointer) []mem.Pointer {
	if results == nil {
		return []mem.Pointer{}
	}
	return results
}

// Count returns the number of results.
func (q Query) Count(ctx context.Context) (n int, _ error) {
	q.Counting = true
	chunk := query.BulkChunk
	if len(q.Filters) > 0 { // they need structs, which take memory
		chunk = query.StreamChunk
	}
	s, err := q.start(ctx, chunk)
	if err != nil {
		return 0, err
	}
	s.skipStructs()
	err = s.reader.Read(ctx, func(source txn.Reader) (err error) {
		n, err = s.cursor.Count(ctx, source)
		return err
	})
	s.release()
	if err != nil {
		return 0, err
	}
	return n, nil
}

// Page returns up to size results after a cursor, and the cursor for the next page.
func (q Query) Page(ctx context.Context, cursor string, size int) (_ []mem.Pointer, next string, _ error) {
	if size < 1 || q.Limited || q.Offset != 0 {
		err := errs.New(errs.ErrInvalid, "Page needs a size above 0, and a query without Limit or Offset")
		return nil, "", errs.InRecord(q.Collection.Name(), nil, err)
	}
	// One more result shows whether a page follows. The sum can overflow.
	q.Limited = true
	q.Limit = max(size+1, size)
	s, err := q.start(ctx, query.BulkChunk)
	if err != nil {
		return nil, "", err
	}
	if cursor != "" {
		if err := s.plan.StartAfter(cursor); err != nil {
			return nil, "", err
		}
	}
	s.cursor.TrackPositions = true
	var results []mem.Pointer
	err = s.reader.read(ctx, &results, func(source txn.Reader) (err error) {
		results, err = s.cursor.List(ctx, source)
		if err != nil || len(results) <= size {
			return err
		}
		next = s.plan.PageCursor(s.cursor.Positions()[size-1])
		results = results[:size:size]
		return nil
	})
	s.release()
	if err != nil {
		return nil, "", err
	}
	return emptyIfNil(results), next, nil
}

// Explain describes how List would run.
func (q *Query) Explain() string {
	text, err := q.explain(context.Background())
	if err != nil {
		return "error: " + err.Error()
	}
	if len(q.Filters) > 0 {
		return text + "; with a Filter function"
	}
	return text
}
