package txn_test

import (
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
	_ "github.com/kvmap/kvmap/stores/memory"
)

// counted counts the entries that scans read from a store.
type counted struct {
	stores.Store
	entries int
}

func (c *counted) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	return c.Store.Scan(ctx, ranges, func(i int, e stores.Entry) (bool, error) {
		c.entries++
		return visit(i, e)
	})
}

func must(t *testing.T, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

func key(n int) []byte { return binary.BigEndian.AppendUint16(nil, uint16(n)) }

// filled returns a store with n entries, under the even keys.
func filled(t *testing.T, n int) *counted {
	store, err := stores.Open(t.Context(), "mem:", stores.Options{})
	must(t, err)
	var b stores.Batch
	for i := range n {
		b.Writes = append(b.Writes, stores.Write{Space: "s", Key: key(2 * i)})
	}
	must(t, store.Commit(t.Context(), &b))
	return &counted{Store: store}
}

// first returns up to n keys of a range, which it reads one at a time.
func first(t *testing.T, tx *txn.Tx, r stores.Range, n int) (keys []string) {
	for r.Space, r.Limit = "s", 1; len(keys) < n; {
		scanned, err := tx.Scan(t.Context(), []stores.Range{r}, func(_ int, e stores.Entry) (bool, error) {
			keys = append(keys, string(e.Key))
			return true, nil
		})
		must(t, err)
		r.Resume = scanned[0].Resume
		if r.Resume == nil {
			break
		}
	}
	return keys
}

func TestScansAgreeWithAMapThroughWritesAndUndoing(t *testing.T) {
	const size = 20
	undo := errors.New("undo")
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		model := map[string]bool{}
		for i := range size {
			model[string(key(2*i))] = true
		}
		step := func(tx *txn.Tx) {
			r := stores.Range{Start: key(random.IntN(2) * 5), End: key(2*size - random.IntN(2)*15), Reverse: random.IntN(2) == 0}
			want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(k string) bool { return !stores.Within([]byte(k), r.Start, r.End) })
			if r.Reverse {
				slices.Reverse(want)
			}
			n := 1 + random.IntN(3)
			if got, want := first(t, tx, r, n), want[:min(n, len(want))]; !slices.Equal(got, want) {
				t.Fatalf("seed %d: %+v gave %q, want %q", seed, r, got, want)
			}
			if k := key(random.IntN(2 * size)); len(want) == 0 || random.IntN(3) == 0 {
				tx.Put("s", k, nil, 0)
				model[string(k)] = true
			} else {
				gone := want[random.IntN(min(n, len(want)))]
				tx.Delete("s", []byte(gone))
				delete(model, gone)
			}
		}
		must(t, txn.NewRunner(filled(t, size), nil).Run(t.Context(), func(tx *txn.Tx) error {
			for range 15 {
				before := maps.Clone(model)
				if tx.Try(func() error {
					for range 4 {
						step(tx)
					}
					return []error{nil, nil, undo}[random.IntN(3)]
				}) != nil {
					model = before
				}
			}
			return nil
		}))
	}
}

func TestTakingTheFirstAndDeletingItReadsEachEntryTwiceAtMost(t *testing.T) {
	const size = 1000
	for _, reverse := range []bool{false, true} {
		store := filled(t, size)
		taken := 0
		must(t, txn.NewRunner(store, nil).Run(t.Context(), func(tx *txn.Tx) error {
			for ; ; taken++ {
				keys := first(t, tx, stores.Range{Reverse: reverse}, 1)
				if keys == nil {
					return nil
				}
				tx.Delete("s", []byte(keys[0]))
			}
		}))
		if taken != size || store.entries > 2*size {
			t.Errorf("reverse %v: taking %d entries read %d", reverse, taken, store.entries)
		}
	}
}

func TestAnInsertAmongEntriesThatARunHasPassedConflicts(t *testing.T) {
	store := filled(t, 10)
	var seen []string
	must(t, txn.NewRunner(store, nil).Run(t.Context(), func(tx *txn.Tx) error {
		seen = nil
		for i := range 5 {
			seen = append(seen, first(t, tx, stores.Range{}, 1)...)
			tx.Delete("s", []byte(seen[i]))
			if i == 3 && tx.Reruns == 0 {
				must(t, store.Commit(t.Context(), &stores.Batch{Writes: []stores.Write{{Space: "s", Key: key(1)}}}))
			}
		}
		return nil
	}))
	if seen[1] != string(key(1)) {
		t.Errorf("the run that committed took %q", seen)
	}
}
