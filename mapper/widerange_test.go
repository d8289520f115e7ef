package mapper_test

import (
	"context"
	"slices"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/memory"
)

// tally counts the entries that scans visit.
type tally struct {
	stores.Store
	entries int
}

func (s *tally) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	return s.Store.Scan(ctx, ranges, func(i int, e stores.Entry) (bool, error) {
		s.entries++
		return visit(i, e)
	})
}

func TestPagingAWideRangeInKeyOrderCostsTheSameForEachPage(t *testing.T) {
	type reading struct {
		_     struct{} `kv:"entity=readings"`
		ID    int      `kv:"key"`
		Level int      `kv:"index"`
		Place int      `kv:"index"`
	}
	const n, size = 20_000, 100
	store := &tally{Store: memory.New()}
	readings := register[reading, int](t, newDB(t, store))
	all := make([]*reading, n)
	for i := range all {
		all[i] = &reading{ID: i + 1, Level: i * 7919 % n, Place: i % 50}
		if i >= n-3000 { // a wide range whose records all come last
			all[i].Level += n
		}
	}
	ok(t, readings.Put(t.Context(), all...))

	for name, c := range map[string]struct {
		cond  mapper.Cond
		holds func(*reading) bool
	}{
		"spread": {mapper.Ge("Level", n/2), func(r *reading) bool { return r.Level >= n/2 }},
		"last":   {mapper.Ge("Level", n), func(r *reading) bool { return r.Level >= n }},
		"or":     {mapper.Or(mapper.Ge("Level", n), mapper.Eq("Place", 7)), func(r *reading) bool { return r.Level >= n || r.Place == 7 }},
	} {
		want := slices.DeleteFunc(slices.Clone(all), func(r *reading) bool { return !c.holds(r) })
		for _, order := range []string{"ID", "-ID"} {
			q := readings.Where(c.cond).OrderBy(order)
			var got []*reading
			store.entries = 0
			for cursor := ""; ; {
				page, next, err := q.Page(t.Context(), cursor, size)
				ok(t, err)
				got = append(got, page...)
				cursor = next
				if next == "" {
					break
				}
			}
			same := func(a, b *reading) bool { return *a == *b }
			if !slices.EqualFunc(got, want, same) {
				t.Errorf("%s by %s: the pages have %d records, and are not the %d that match", name, order, len(got), len(want))
			}
			if each := store.entries / len(want); each > 60 {
				t.Errorf("%s by %s: %d entries scanned for each result", name, order, each)
			}
			middle, err := q.Offset(1500).Limit(size).List(t.Context())
			ok(t, err)
			if !slices.EqualFunc(middle, want[1500:1500+size], same) {
				t.Errorf("%s by %s: wrong rows at an offset", name, order)
			}
			slices.Reverse(want)
		}
	}
}
