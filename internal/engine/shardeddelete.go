package engine

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/query"
)

// eachKey calls do for each record, many at once, and lists those that fail.
func (f *fit) eachKey(keys [][]byte, do func(i int) error) error {
	failed := make([]*errs.Error, len(keys))
	var b breaker
	concurrently(len(keys), func(i int) {
		if err := b.try(func() error { return do(i) }); err != nil {
			failed[i] = f.failure(keys[i], err)
		}
	})
	return partly(slices.DeleteFunc(failed, func(e *errs.Error) bool { return e == nil }))
}

// deleteApart is Delete with a transaction for each record.
func (b *Binding) deleteApart(ctx context.Context, keys Keys) (err error) {
	g := new(getter)
	if g.fit, err = b.current(); err != nil {
		return err
	}
	if err := g.fit.Writable(); err != nil {
		return err
	}
	if err := g.request(keys); err != nil {
		return err
	}
	encoded := make([][]byte, len(g.keys))
	for i, k := range g.keys {
		encoded[i] = k.Bytes
	}
	return g.fit.eachKey(encoded, func(i int) error {
		return b.db.run(ctx, func(w *work) error {
			f, err := w.use(b)
			if err != nil {
				return err
			}
			return w.remove(ctx, f, g.keys[i:i+1])
		})
	})
}

// deleteApart is deleteMatching with a transaction for each record.
func (q Query) deleteApart(ctx context.Context, f *fit, keys query.Tuples) (int, error) {
	var filtering sync.Mutex // filters need not be safe for concurrent use
	q.Filters = slices.Clone(q.Filters)
	for i, filter := range q.Filters {
		q.Filters[i] = func(p mem.Pointer) bool {
			filtering.Lock()
			defer filtering.Unlock()
			return filter(p)
		}
	}
	var deleted atomic.Int64
	err := f.eachKey(keys, func(i int) error {
		n, err := q.deleteMatching(ctx, keys[i:i+1])
		deleted.Add(int64(n))
		return err
	})
	return int(deleted.Load()), err
}
