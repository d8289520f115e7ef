package levelstore

import (
	"bytes"
	"context"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/check"
	"github.com/kvmap/kvmap/stores/kit/remote"
)

// Get merges concurrent gets, as a driver for a server would. On a local engine that gains little.
func (s *store) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	return s.getter.Get(ctx, keys, visit)
}

// fetch is the [merge.Fetch] behind Get.
func (s *store) fetch(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	current := &state{db: s.db}
	for i, key := range keys {
		if err := ctx.Err(); err != nil {
			return err
		}
		e, found, err := current.Lookup(key.Space, key.Bytes)
		if err != nil {
			return err
		}
		if !found {
			continue
		}
		if key.Stamp {
			e.Stamp = check.Stamp(&e)
		}
		if err := visit(i, e); err != nil {
			return err
		}
	}
	return nil
}

func (s *store) Scan(
	ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error),
) ([]stores.Scanned, error) {
	return remote.Scan(ctx, s, ranges, visit)
}

// pageBytes is the size at which a page ends, however few its entries.
const pageBytes = 1 << 20

// Pages implements [remote.Pager]. It reads one range at a time, since there is no round trip to save.
func (s *store) Pages(ctx context.Context, ranges []stores.Range) ([]remote.Page, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	r := ranges[0]
	var page remote.Page
	size := 0
	err := walk(s.db, r, func(e stores.Entry) bool {
		e.Key = bytes.Clone(e.Key)
		e.Value = bytes.Clone(e.Value)
		page.Entries = append(page.Entries, e)
		size += len(e.Key) + len(e.Value)
		page.More = len(page.Entries) == r.Limit || size >= pageBytes
		return !page.More
	})
	if err != nil {
		return nil, err
	}
	return []remote.Page{page}, nil
}

// Include implements [remote.Pager], with the stamps that state.RangeStamp makes too.
func (s *store) Include(stamp *stores.Stamp, e *stores.Entry) { check.Include(stamp, e) }

func (s *store) Count(ctx context.Context, r stores.Range) (int, error) {
	n := 0
	_, err := s.Scan(ctx, []stores.Range{r}, func(int, stores.Entry) (bool, error) {
		n++
		return true, nil
	})
	if err != nil {
		return 0, err
	}
	return n, nil
}

func (s *store) Spaces(context.Context) ([]string, error) {
	iter := s.db.NewIterator(nil, nil)
	defer iter.Release()
	var spaces []string
	for more := iter.First(); more; {
		space, _, _ := bytes.Cut(iter.Key(), []byte{0})
		spaces = append(spaces, string(space))
		more = iter.Seek(storedRange(string(space), nil, nil).Limit)
	}
	if err := iter.Error(); err != nil {
		return nil, explain(err)
	}
	return spaces, nil
}
