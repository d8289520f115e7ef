package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/kvmap/kvmap/internal/engine/batch"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/query"
)

// Delete removes the results in batches, and returns how many, also with an error.
func (q Query) Delete(ctx context.Context) (int, error) {
	c := q.Collection
	if len(q.Filters) == 0 && (query.Cond{Op: query.And, Value: q.Conds}).Vacuous() {
		err := errs.New(errs.ErrInvalid, "Delete needs a condition; to delete every record, add a Filter that returns true")
		return 0, errs.InRecord(c.Name(), nil, err)
	}
	if err := c.db.CheckWritable(ctx); err != nil {
		return 0, err
	}
	q.AnyOrder = !q.Limited && q.Offset == 0
	s, err := q.start(ctx, batch.MaxRecords)
	if err != nil {
		return 0, err
	}
	defer s.release()

	deleted := 0
	sizer := batch.NewSizer()
	for !s.cursor.Done() {
		keys, err := s.nextKeys(ctx)
		if err != nil {
			return deleted, err
		}
		var n int
		if c.db.CommitsPerRecord(ctx) {
			n, err = q.deleteEach(ctx, s.reader.Schema, keys)
		} else {
			n, err = q.deleteInBatches(ctx, sizer, keys)
		}
		deleted += n
		if err != nil {
			return deleted, errs.InRecord(c.Name(), nil, err)
		}
	}
	return deleted, nil
}

// deleteInBatches gives each batch a transaction of its own, unless ctx belongs to one.
func (q *Query) deleteInBatches(ctx context.Context, sizer *batch.Sizer, keys query.Tuples) (deleted int, _ error) {
	db := q.Collection.db
	_, err := batch.Commit(sizer, keys, func(keys [][]byte) (int, error) {
		var n int
		remove := func(tx *core.Tx) (err error) {
			n, err = q.deleteMatching(ctx, tx, keys)
			return err
		}
		outer, err := db.TxOf(ctx)
		if err != nil {
			return 0, err
		}
		if outer != nil {
			err = db.Transact(ctx, remove)
		} else {
			err = db.RunBatch(ctx, len(keys), remove)
		}
		if err != nil {
			return 0, err
		}
		deleted += n
		return 0, nil
	})
	return deleted, err
}

// deleteEach gives each record a transaction of its own.
func (q Query) deleteEach(ctx context.Context, s *entity.Schema, keys query.Tuples) (deleted int, _ error) {
	q.Filters = oneAtATime(q.Filters)
	counts := make([]int, len(keys))
	parts := q.Collection.Handle.DeleteEach(ctx, s, keys, func(tx *core.Tx, i int) (err error) {
		counts[i], err = q.deleteMatching(ctx, tx, keys[i:i+1])
		return err
	})
	for i, part := range parts {
		if part.Committed {
			deleted += counts[i]
		}
	}
	return deleted, core.PartialError(parts)
}

// oneAtATime returns filters that are safe for concurrent use, which the caller's need not be.
func oneAtATime(filters []func(mem.Pointer) bool) []func(mem.Pointer) bool {
	var mu sync.Mutex
	locked := slices.Clone(filters)
	for i, filter := range filters {
		locked[i] = func(p mem.Pointer) bool {
			mu.Lock()
			defer mu.Unlock()
			return filter(p)
		}
	}
	return locked
}

// deleteMatching deletes those of some records that are still results, and returns how many.
func (q *Query) deleteMatching(ctx context.Context, tx *core.Tx, keys query.Tuples) (int, error) {
	r, err := q.Collection.readerIn(ctx, tx, q.With)
	if err != nil {
		return 0, err
	}
	s, err := q.among(r, keys)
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
