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

// resultWriter finds the keys of a query's results, and changes their records in batches.
type resultWriter struct {
	query *Query
	// write changes those of some records that are still results, and returns how many.
	write func(ctx context.Context, tx *core.Tx, keys query.Tuples) (int, error)
	// puts says that the records stay, so write may move them in an index.
	puts bool

	// written counts the records of the batches that have succeeded.
	written int
}

// run returns how many records it has changed, also with an error.
func (w *resultWriter) run(ctx context.Context) (int, error) {
	q := w.query
	c := q.Collection
	if err := c.db.CheckWritable(ctx); err != nil {
		return 0, err
	}
	q.AnyOrder = !q.Limited && q.Offset == 0
	s, err := q.start(ctx, batch.MaxRecords)
	if err != nil {
		return 0, err
	}
	defer s.release()

	nextKeys := s.nextKeys
	// A record that was moved ahead would come again, and count towards the limit. And a batch may
	// change related records, so that a later chunk would match where it did not at the start.
	if w.puts && s.plan.MayRepeatAfterWrite() || s.related != nil || w.mayCallHooks(ctx) {
		nextKeys = s.remainingKeys
	}
	sizer := batch.NewSizer()
	for !s.cursor.Done() {
		keys, err := nextKeys(ctx)
		if err != nil {
			return w.written, err
		}
		if c.db.CommitsPerRecord(ctx) {
			err = w.writeEach(ctx, s.reader.Schema, keys)
		} else {
			err = w.writeInBatches(ctx, sizer, keys)
		}
		if err != nil {
			return w.written, errs.InRecord(c.Name(), nil, err)
		}
	}
	return w.written, nil
}

// mayCallHooks reports whether a batch may call a hook. That can add results ahead of the
// cursor, whose writes would add more, without end.
func (w *resultWriter) mayCallHooks(ctx context.Context) bool {
	c := w.query.Collection
	reachesOthers := len(w.query.Saving) > 0 || !w.puts && len(c.Handle.Layout().Referrers) > 0
	return c.db.Hooks.For(ctx, c.Name()) != nil || reachesOthers && !c.db.Hooks.Empty()
}

// remainingKeys returns the keys of all the results that are left. Each comes once, even
// if another writer moves its record meanwhile.
func (s *search) remainingKeys(ctx context.Context) (all query.Tuples, _ error) {
	var copies mem.Slab
	seen := map[string]bool{}
	for !s.cursor.Done() {
		keys, err := s.nextKeys(ctx)
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			if seen[string(key)] {
				continue
			}
			key = copies.Clone(key) // without the rest of its position
			seen[mem.String(key)] = true
			all = append(all, key)
		}
	}
	return all, nil
}

// writeInBatches gives each batch a transaction of its own, unless ctx belongs to one.
func (w *resultWriter) writeInBatches(ctx context.Context, sizer *batch.Sizer, keys query.Tuples) error {
	db := w.query.Collection.db
	_, err := batch.Commit(sizer, keys, func(keys [][]byte) (bytes int, _ error) {
		var n int
		write := func(tx *core.Tx) (err error) {
			before := tx.Bytes
			n, err = w.write(ctx, tx, keys)
			bytes = tx.Bytes - before
			return err
		}
		outer, err := db.TxOf(ctx)
		if err != nil {
			return 0, err
		}
		if outer != nil {
			err = db.Transact(ctx, write)
		} else {
			err = db.RunBatch(ctx, len(keys), write)
		}
		if err != nil {
			return 0, err
		}
		w.written += n
		return bytes, nil
	})
	return err
}

// writeEach gives each record a transaction of its own, and runs many at once.
func (w *resultWriter) writeEach(ctx context.Context, s *entity.Schema, keys query.Tuples) error {
	counts := make([]int, len(keys))
	parts := w.query.Collection.Handle.WriteEach(ctx, s, keys, func(tx *core.Tx, i int) (err error) {
		counts[i], err = w.write(ctx, tx, keys[i:i+1])
		return err
	})
	for i, part := range parts {
		if part.Committed {
			w.written += counts[i]
		}
	}
	return core.PartialError(parts)
}

// oneAtATime returns functions that are safe for concurrent use, which the caller's need not be.
func oneAtATime[R any](mu *sync.Mutex, fns []func(mem.Pointer) R) []func(mem.Pointer) R {
	guarded := slices.Clone(fns)
	for i, fn := range fns {
		guarded[i] = locked(mu, fn)
	}
	return guarded
}

func locked[R any](mu *sync.Mutex, fn func(mem.Pointer) R) func(mem.Pointer) R {
	return func(p mem.Pointer) R {
		mu.Lock()
		defer mu.Unlock()
		return fn(p)
	}
}
