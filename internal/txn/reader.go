package txn

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/stores"
)

// Reader is the reading half of a store. A Tx is one too.
type Reader interface {
	Get(ctx context.Context, keys []stores.Key, visit func(i int, e stores.Entry) error) error
	// Scan takes a range's Limit as a hint: only a nil Resume marks its end.
	Scan(ctx context.Context, ranges []stores.Range, visit func(i int, e stores.Entry) (bool, error)) ([]stores.Scanned, error)
	Count(ctx context.Context, r stores.Range) (int, error)
}

// pageSize keeps a long scan from holding up an engine, or filling memory.
const pageSize = 1024

// Each visits all of a range, a page at a time.
func Each(ctx context.Context, r Reader, rng stores.Range, visit func(stores.Entry) error) error {
	for rng.Limit = pageSize; ; {
		scanned, err := r.Scan(ctx, []stores.Range{rng}, func(_ int, e stores.Entry) (bool, error) { return true, visit(e) })
		if err != nil || scanned[0].Resume == nil {
			return err
		}
		rng.Resume = scanned[0].Resume
	}
}

// Detached returns a reader whose visits run after the read has ended, on
// copies. They may then run the application's code, or call the store.
func Detached(r Reader) Reader { return detached{r} }

type detached struct{ Reader }

// held is a copy of an entry, with its place in the request.
type held struct {
	i int
	stores.Entry
}

func hold(i int, e stores.Entry) held {
	both := slices.Concat(e.Key, e.Value)
	e.Key, e.Value = both[:len(e.Key):len(e.Key)], both[len(e.Key):]
	return held{i, e}
}

func (d detached) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	var entries []held
	err := d.Reader.Get(ctx, keys, func(i int, e stores.Entry) error {
		entries = append(entries, hold(i, e))
		return nil
	})
	for i := 0; i < len(entries) && err == nil; i++ {
		err = visit(entries[i].i, entries[i].Entry)
	}
	return err
}

// Scan visits all that it read, even after a visit has asked to stop.
func (d detached) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	entries, scanned, err := scanHeld(ctx, d.Reader, ranges)
	for i := 0; i < len(entries) && err == nil; i++ {
		_, err = visit(entries[i].i, entries[i].Entry)
	}
	return scanned, err
}

func scanHeld(ctx context.Context, r Reader, ranges []stores.Range) (entries []held, scanned []stores.Scanned, err error) {
	scanned, err = r.Scan(ctx, ranges, func(i int, e stores.Entry) (bool, error) {
		entries = append(entries, hold(i, e))
		return true, nil
	})
	return entries, scanned, err
}
