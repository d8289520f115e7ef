package batch

import (
	"context"

	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// Pages calls visit with copies of a range's entries, so visit may call the store.
// A page has as many as the sizer says, or fewer if they are larger than earlier ones.
func Pages(ctx context.Context, r txn.Reader, rng stores.Range, sizer *Sizer, visit func([]stores.Entry) error) error {
	r = txn.Metered(ctx, r)
	for {
		rng.Limit = sizer.size
		page, resume, err := readPage(ctx, r, rng)
		if err != nil {
			return err
		}
		if len(page) > 0 {
			sizer.Learn(len(page), SizeOf(page))
			if err := visit(page); err != nil {
				return err
			}
		}
		if resume == nil {
			return nil
		}
		rng.Resume = resume
	}
}

func readPage(ctx context.Context, r txn.Reader, rng stores.Range) (page []stores.Entry, resume []byte, _ error) {
	var copies mem.Slab
	size := 0
	page = make([]stores.Entry, 0, rng.Limit)
	scanned, err := r.Scan(ctx, []stores.Range{rng}, func(_ int, e stores.Entry) (bool, error) {
		e.Key = copies.Clone(e.Key)
		e.Value = copies.Clone(e.Value)
		page = append(page, e)
		size += len(e.Key) + len(e.Value)
		return size < maxBytes, nil
	})
	if err != nil {
		return nil, nil, err
	}
	return page, scanned[0].Resume, nil
}

// SizeOf returns the bytes in the keys and values of some entries.
func SizeOf(entries []stores.Entry) (bytes int) {
	for _, e := range entries {
		bytes += len(e.Key) + len(e.Value)
	}
	return bytes
}

// KeysOf returns the request that reads some entries of a space again, past any cache.
func KeysOf(space string, entries []stores.Entry) []stores.Key {
	keys := make([]stores.Key, len(entries))
	for i, e := range entries {
		keys[i] = stores.Key{Space: space, Bytes: e.Key, Fresh: true}
	}
	return keys
}
