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

// Each visits all of a range, a page at a time. It ignores the range's Limit.
func Each(ctx context.Context, r Reader, rng stores.Range, visit func(stores.Entry) error) error {
	r = Metered(ctx, r)
	rng.Limit = pageSize
	for {
		scanned, err := r.Scan(ctx, []stores.Range{rng}, func(_ int, e stores.Entry) (bool, error) { return true, visit(e) })
		if err != nil {
			return err
		}
		if scanned[0].Resume == nil {
			return nil
		}
		rng.Resume = scanned[0].Resume
	}
}

// Detached returns a reader that copies the entries, and visits them after the read
// has ended. Its visits may therefore run the application's code, or call the store.
func Detached(r Reader) Reader { return detached{r} }

type detached struct{ Reader }

// copiedEntry is an entry that stays valid after the visit that gave it.
type copiedEntry struct {
	// requestIndex is the place of its key or range in the request.
	requestIndex int
	stores.Entry
}

func copyEntry(requestIndex int, e stores.Entry) copiedEntry {
	n := len(e.Key)
	both := slices.Concat(e.Key, e.Value)
	e.Key = both[:n:n]
	e.Value = both[n:]
	return copiedEntry{requestIndex: requestIndex, Entry: e}
}

func (d detached) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	var entries []copiedEntry
	err := d.Reader.Get(ctx, keys, func(i int, e stores.Entry) error {
		entries = append(entries, copyEntry(i, e))
		return nil
	})
	if err != nil {
		return err
	}
	for _, e := range entries {
		if err := visit(e.requestIndex, e.Entry); err != nil {
			return err
		}
	}
	return nil
}

// Scan visits all that it read, even after a visit has asked to stop.
func (d detached) Scan(
	ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error),
) ([]stores.Scanned, error) {
	entries, scanned, err := scanCopies(ctx, d.Reader, ranges)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		if _, err := visit(e.requestIndex, e.Entry); err != nil {
			return nil, err
		}
	}
	return scanned, nil
}

// scanCopies returns a copy of each entry that a scan of ranges visits.
func scanCopies(ctx context.Context, r Reader, ranges []stores.Range) ([]copiedEntry, []stores.Scanned, error) {
	var entries []copiedEntry
	scanned, err := r.Scan(ctx, ranges, func(i int, e stores.Entry) (bool, error) {
		entries = append(entries, copyEntry(i, e))
		return true, nil
	})
	if err != nil {
		return nil, nil, err
	}
	return entries, scanned, nil
}
