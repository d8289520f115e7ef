package engine

import (
	"context"
	"sync"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/query"
)

// Delete removes the results in batches, and returns how many, also with an error.
func (q Query) Delete(ctx context.Context) (int, error) {
	c := q.Collection
	if len(q.Filters) == 0 && (query.Cond{Op: query.And, Value: q.ownConds()}).Vacuous() {
		err := errs.New(errs.ErrInvalid, "Delete needs a condition; to delete every record, add a Filter that returns true")
		return 0, errs.InRecord(c.Name(), nil, err)
	}
	if c.db.CommitsPerRecord(ctx) {
		q.Filters = oneAtATime(new(sync.Mutex), q.Filters)
	}
	w := resultWriter{query: &q, write: q.deleteMatching}
	return w.run(ctx)
}

// deleteMatching deletes those of some records that are still results, and returns how many.
func (q *Query) deleteMatching(ctx context.Context, tx *core.Tx, keys query.Tuples) (int, error) {
	r, err := q.Collection.readerIn(ctx, tx, q.With)
	if err != nil {
		return 0, err
	}
	s, err := q.among(ctx, r, keys)
	if err != nil {
		return 0, err
	}
	var matching [][]byte
	for !s.cursor.Done() {
		chunk, err := s.nextKeys(ctx)
		if err != nil {
			return 0, err
		}
		matching = append(matching, chunk...)
	}
	return len(matching), tx.Apply(ctx, core.Deletions(q.Collection.Handle, matching)...)
}
