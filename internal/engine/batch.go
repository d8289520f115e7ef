package engine

import (
	"context"
	"errors"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// batcher sizes the batches of a long job to fit memory and the store.
type batcher struct {
	size, most int
	// room is the most that writers in other processes have lately let through.
	room int
}

// The most that a batch holds. The first is small, since nothing is known of
// the records' size yet.
const firstBatch, batchRecords, batchBytes = 100, 1000, 8 << 20

func newBatcher() *batcher { return &batcher{size: firstBatch, most: batchRecords, room: batchRecords} }

// learn sizes the next batch by n records that came to some bytes.
func (b *batcher) learn(n, bytes int) { b.size = max(min(b.most, b.room, batchBytes/(bytes/n+1)), 1) }

var errCrowded = errs.New(errs.ErrConflict, "others keep changing the batch")

// runBatch is run for a batch of n items. Other processes take no turns, so a
// batch that keeps losing to them gives up early, for commit to split it.
func (db *DB) runBatch(ctx context.Context, n int, fn func(*work) error) error {
	const patience = 4
	return db.run(ctx, func(w *work) error {
		if n > 1 && w.tx.Reruns >= patience {
			return errCrowded
		}
		return fn(w)
	})
}

// commit runs fn on items, in as many commits as it takes. It returns how many
// items are done.
func commit[T any](b *batcher, items []T, fn func(batch []T) (bytes int, err error)) (done int, err error) {
	for done < len(items) {
		n := min(b.size, len(items)-done)
		bytes, err := fn(items[done : done+n])
		switch {
		case errors.Is(err, errs.ErrTooLarge) && n > 1:
			b.size = n / 2
			b.most = n / 2
		case errors.Is(err, errCrowded):
			b.size = n / 2
			b.room = n / 2
		case err != nil:
			return done, err
		default:
			done = done + n
			b.room = min(2*b.room, batchRecords)
			b.learn(n, bytes)
		}
	}
	return done, nil
}

// pages calls visit with copies of a range's entries, as many at a time as
// sizes says, or fewer where they turn out larger than the earlier ones.
func pages(ctx context.Context, r txn.Reader, rng stores.Range, sizes *batcher, visit func([]stores.Entry) error) error {
	for {
		rng.Limit = sizes.size
		page, scanned, err := readPage(ctx, r, rng)
		if err == nil && len(page) > 0 {
			sizes.learn(len(page), sizeOf(page))
			err = visit(page)
		}
		if err != nil || scanned[0].Resume == nil {
			return err
		}
		rng.Resume = scanned[0].Resume
	}
}

func readPage(ctx context.Context, r txn.Reader, rng stores.Range) (page []stores.Entry, scanned []stores.Scanned, err error) {
	var held mem.Slab
	size := 0
	page = make([]stores.Entry, 0, rng.Limit)
	scanned, err = r.Scan(ctx, []stores.Range{rng}, func(_ int, e stores.Entry) (bool, error) {
		e.Key, e.Value = held.Clone(e.Key), held.Clone(e.Value)
		page = append(page, e)
		size = size + len(e.Key) + len(e.Value)
		return size < batchBytes, nil
	})
	return page, scanned, err
}

func sizeOf(entries []stores.Entry) (bytes int) {
	for _, e := range entries {
		bytes += len(e.Key) + len(e.Value)
	}
	return bytes
}

func keysOf(space string, entries []stores.Entry) []stores.Key {
	keys := make([]stores.Key, len(entries))
	for i, e := range entries {
		keys[i] = stores.Key{Space: space, Bytes: e.Key, Fresh: true}
	}
	return keys
}
