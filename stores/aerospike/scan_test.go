package aerospike_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/kvmap/kvmap/stores"
)

func wantEachOnce(t *testing.T, store stores.Store, limit, n int) {
	t.Helper()
	visits, err := scanAll(t, store, limit)
	must(t, err)
	for i := range n {
		if got := visits[string(number(i))]; got != 1 || len(visits) != n {
			t.Fatalf("limit %d: visited %d keys of %d, and key %d %d times", limit, len(visits), n, i, got)
		}
	}
}

func TestReadsOfSeveralPagesAreWhole(t *testing.T) {
	store := connect(t).empty(t)
	keys := fill(t, store, 12_000, "v")
	for _, limit := range []int{0, 60, 5000} {
		wantEachOnce(t, store, limit, len(keys))
	}
	if found, err := countFound(t.Context(), store, keys); err != nil || found != len(keys) {
		t.Errorf("found %d keys with error %v, want %d", found, err, len(keys))
	}

	r := stores.Range{Space: "users", Limit: 7000}
	scanned, err := store.Scan(t.Context(), []stores.Range{r}, func(int, stores.Entry) (bool, error) { return true, nil })
	must(t, err)
	r.Resume = scanned[0].Resume
	for limit, want := range map[int]int{0: 5000, 10: 10, 6000: 5000} {
		r.Limit = limit
		if n, err := store.Count(t.Context(), r); err != nil || n != want {
			t.Errorf("the rest, up to %d: counted %d with error %v, want %d", limit, n, err, want)
		}
	}
}

func TestScanOfLargeValuesIsWhole(t *testing.T) {
	store := connect(t).empty(t)
	wantEachOnce(t, store, 0, len(fill(t, store, 80, strings.Repeat("v", 500_000))))
}

func TestScanReturnsEveryKindOfKey(t *testing.T) {
	store := connect(t).empty(t)
	keys := append(nativeKeys(), otherKeys...)
	for _, key := range keys {
		must(t, commit(t, store, user(key, "")))
	}
	visits, err := scanAll(t, store, 0)
	must(t, err)
	for _, key := range keys {
		if visits[string(key)] != 1 {
			t.Errorf("key %x was visited %d times", key, visits[string(key)])
		}
	}
}

func TestMalformedResumeIsRefused(t *testing.T) {
	_, err := connect(t).empty(t).Count(t.Context(), stores.Range{Space: "users", Resume: []byte("a")})
	wantError(t, err, stores.ErrInvalid, "position")
}

func TestManyScansAtOnceAllSucceed(t *testing.T) {
	store := connect(t).empty(t)
	want := len(fill(t, store, 2000, "v"))
	var scans sync.WaitGroup
	for range 200 { // more than a node's query-threads-limit
		scans.Go(func() {
			if n, err := store.Count(t.Context(), stores.Range{Space: "users"}); n != want || err != nil {
				t.Errorf("counted %d with error %v, want %d", n, err, want)
			}
		})
	}
	scans.Wait()
}
