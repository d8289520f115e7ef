package cache

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/storetest"
)

const (
	ample   = 16 << 20
	missing = "(missing)"
)

func open(t testing.TB, store stores.Store, maxBytes int64, maxStale time.Duration) *Store {
	t.Helper()
	s, err := New(store, maxBytes, maxStale)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func user(key string) stores.Key { return stores.Key{Space: "users", Bytes: []byte(key)} }

func writing(k stores.Key, value string) *stores.Batch {
	return &stores.Batch{Writes: []stores.Write{{Space: k.Space, Key: k.Bytes, Value: []byte(value), Delete: value == missing}}}
}

func put(t testing.TB, s stores.Store, k stores.Key, value string) {
	t.Helper()
	check(t, s.Commit(t.Context(), writing(k, value)))
}

// get returns the values of keys, joined by commas.
func get(t testing.TB, s stores.Store, keys ...stores.Key) string {
	t.Helper()
	values := make([]string, len(keys))
	for i := range values {
		values[i] = missing
	}
	check(t, s.Get(t.Context(), keys, func(i int, e stores.Entry) error {
		values[i] = string(e.Value)
		return nil
	}))
	return strings.Join(values, ",")
}

func putUsers(t testing.TB, s stores.Store, n, size int) []stores.Key {
	t.Helper()
	keys := make([]stores.Key, n)
	for i := range keys {
		keys[i] = user(strconv.Itoa(i))
		put(t, s, keys[i], strings.Repeat("v", size))
	}
	return keys
}

var ada = user("ada")

// withAda runs test in a synctest bubble, on an empty cache over a store in
// which ada is "old". The store is shared if there is a maxStale.
func withAda(t *testing.T, maxStale time.Duration, test func(t *testing.T, s *Store, behind *mock.Store)) {
	synctest.Test(t, func(t *testing.T) {
		behind := mock.NewStore()
		put(t, behind, ada, "old")
		if maxStale > 0 {
			behind = behind.Shared()
		}
		behind.ResetCalls()
		test(t, open(t, behind, ample, maxStale), behind)
	})
}

func TestConformance(t *testing.T) {
	t.Run("owned", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) stores.Store { return open(t, mock.NewStore(), ample, 0) })
	})
	t.Run("shared and tiny", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) stores.Store { return open(t, mock.NewStore().Shared(), 1000, time.Hour) })
	})
}

func TestBadSettingsAreRefused(t *testing.T) {
	for _, c := range []struct {
		store    stores.Store
		maxBytes int64
		maxStale time.Duration
		want     string
	}{
		{nil, ample, 0, "nil"},
		{mock.NewStore(), 0, 0, "maxBytes is 0"},
		{mock.NewStore(), ample, -time.Second, "maxStale is -1s"},
		{mock.NewStore().Shared(), ample, 0, "other processes can write"},
	} {
		if _, err := New(c.store, c.maxBytes, c.maxStale); !errors.Is(err, stores.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an ErrInvalid that says %q", err, c.want)
		}
	}
}

func TestExtremeSettingsWork(t *testing.T) {
	for maxBytes, want := range map[int64]Stats{1: {Misses: 2}, math.MaxInt64: {Hits: 1, Misses: 1}} {
		s := open(t, mock.NewStore(), maxBytes, math.MaxInt64)
		put(t, s, ada, "v")
		equal(t, "values", get(t, s, ada)+get(t, s, ada), "vv")
		equal(t, "stats", s.Stats(), want)
	}
}

func TestSecondReadHits(t *testing.T) {
	s := open(t, mock.NewStore(), ample, 0)
	for _, k := range putUsers(t, s, 500, 1) {
		equal(t, "values", get(t, s, k)+get(t, s, k), "vv")
	}
	equal(t, "stats", s.Stats(), Stats{Hits: 500, Misses: 500})
}

func TestMissesGoDownInOneGet(t *testing.T) {
	withAda(t, 0, func(t *testing.T, s *Store, behind *mock.Store) {
		put(t, s, user("bo"), "bo")
		get(t, s, ada)
		behind.ResetCalls()
		fresh := stores.Key{Space: "users", Bytes: ada.Bytes, Fresh: true}
		equal(t, "values", get(t, s, user("nobody"), ada, user("bo"), fresh, ada, user("bo")), missing+",old,bo,old,old,bo")
		equal(t, "values", get(t, s, user("bo"), ada), "bo,old")
		equal(t, "calls", behind.Calls().String(), "get users 4")
		equal(t, "stats", s.Stats(), Stats{Hits: 4, Misses: 4})
	})
}

func TestStampAndFreshNeitherReadNorFill(t *testing.T) {
	for _, bypass := range []stores.Key{{Space: "users", Bytes: ada.Bytes, Stamp: true}, {Space: "users", Bytes: ada.Bytes, Fresh: true}} {
		withAda(t, time.Hour, func(t *testing.T, s *Store, behind *mock.Store) {
			get(t, s, bypass)
			get(t, s, bypass, user("nobody"))
			put(t, behind, ada, "new")
			equal(t, "first plain read", get(t, s, ada), "new")
			put(t, behind, ada, "newer")
			equal(t, "bypass", get(t, s, bypass), "newer")
			want := "newer,new"
			if bypass.Stamp { // a writer's read also drops what is cached
				want = "newer,newer"
			}
			equal(t, "beside a plain read", get(t, s, bypass, ada), want)
		})
	}
}

func TestAbsenceAndScansAreNotKept(t *testing.T) {
	withAda(t, time.Hour, func(t *testing.T, s *Store, behind *mock.Store) {
		_, err := s.Scan(t.Context(), []stores.Range{{Space: "users"}}, func(int, stores.Entry) (bool, error) { return true, nil })
		check(t, err)
		equal(t, "before", get(t, s, user("bo")), missing)
		put(t, behind, ada, "new")
		put(t, behind, user("bo"), "new")
		equal(t, "after", get(t, s, ada, user("bo")), "new,new")
	})
}

func TestFailedReadIsNotKept(t *testing.T) {
	withAda(t, 0, func(t *testing.T, s *Store, behind *mock.Store) {
		behind.On(mock.Get).FailAfter(nil)
		equal(t, "error", s.Get(t.Context(), []stores.Key{ada}, ignore), mock.ErrInjected)
		equal(t, "value", get(t, s, ada), "old")
		equal(t, "stats", s.Stats(), Stats{Misses: 2})
	})
}

func TestAgeCountsFromBeforeTheRead(t *testing.T) {
	withAda(t, time.Minute, func(t *testing.T, s *Store, behind *mock.Store) {
		behind.On(mock.Get).DelayAfter(40 * time.Second)
		get(t, s, ada)
		put(t, behind, ada, "new")
		time.Sleep(20*time.Second - 1)
		equal(t, "just within maxStale", get(t, s, ada), "old")
		time.Sleep(time.Nanosecond)
		equal(t, "at maxStale", get(t, s, ada), "new")
		get(t, s, ada)
		equal(t, "stats", s.Stats(), Stats{Hits: 2, Misses: 2})
	})
}

func TestCachedEntryExpires(t *testing.T) {
	withAda(t, 0, func(t *testing.T, s *Store, _ *mock.Store) {
		b := writing(ada, "brief")
		b.Writes[0].Expires = time.Now().Add(time.Second).UnixMilli()
		check(t, s.Commit(t.Context(), b))
		get(t, s, ada)
		time.Sleep(time.Second - 1)
		equal(t, "before", get(t, s, ada), "brief")
		time.Sleep(time.Nanosecond)
		equal(t, "after", get(t, s, ada), missing)
		equal(t, "stats", s.Stats(), Stats{Hits: 1, Misses: 2})
	})
}

func TestFailedCheckDropsItsKey(t *testing.T) {
	withAda(t, time.Hour, func(t *testing.T, s *Store, behind *mock.Store) {
		get(t, s, ada)
		put(t, behind, ada, missing)
		err := s.Commit(t.Context(), &stores.Batch{Checks: []stores.Check{{Kind: stores.Present, Space: ada.Space, Key: ada.Bytes}}})
		equal(t, "conflict", errors.Is(err, stores.ErrConflict), true)
		equal(t, "value", get(t, s, ada), missing)
	})
}

func TestKeysWithOneHashGetTheirOwnValues(t *testing.T) {
	for _, other := range []stores.Key{user("bo"), {Space: "admins", Bytes: ada.Bytes}} {
		withAda(t, 0, func(t *testing.T, s *Store, _ *mock.Store) {
			put(t, s, other, "other")
			get(t, s, ada)
			adas, _ := s.items.Get(s.hash(ada.Space, ada.Bytes))
			s.items.Set(s.hash(other.Space, other.Bytes), adas, 1)
			s.items.Wait()
			equal(t, "values", get(t, s, ada, other), "old,other")
		})
	}
}

func TestWritesToOtherKeysEvictNothing(t *testing.T) {
	s := open(t, mock.NewStore(), ample, 0)
	keys := putUsers(t, s, 200, 1)
	get(t, s, keys...)
	for i := range 4 * len(s.keyCounters) {
		put(t, s, user("other"+strconv.Itoa(i)), "v")
	}
	get(t, s, keys...)
	equal(t, "stats", s.Stats(), Stats{Hits: 200, Misses: 200})
}

func TestSizeIsBoundedAsValuesGrow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const maxBytes = 100_000
		behind := mock.NewStore().Shared()
		s := open(t, behind, maxBytes, time.Second)
		for _, size := range []int{10, 1000, 10_000} {
			keys := putUsers(t, behind, 200, size)
			time.Sleep(time.Second)
			get(t, s, keys...)
			for _, k := range keys {
				get(t, s, k)
			}
			held := 0
			s.items.IterValues(func(it *item) bool { held += len(it.data) + itemOverhead; return false })
			if held > maxBytes || held < maxBytes/2 {
				t.Errorf("values of %d bytes: the cache holds %d bytes of %d", size, held, maxBytes)
			}
		}
	})
}

func ignore(int, stores.Entry) error { return nil }

func TestHitsDoNotAllocate(t *testing.T) {
	s := open(t, mock.NewStore(), ample, time.Hour)
	keys := putUsers(t, s, 1, 100)
	get(t, s, keys...)
	equal(t, "allocations", testing.AllocsPerRun(1000, func() { check(t, s.Get(t.Context(), keys, ignore)) }), 0)
}

func TestCloseWaitsForAFillAndClosesTheStore(t *testing.T) {
	withAda(t, 0, func(t *testing.T, s *Store, behind *mock.Store) {
		behind.On(mock.Get).Delay(time.Hour)
		value := make(chan string, 1)
		go func() { value <- get(t, s, ada) }()
		synctest.Wait()
		check(t, s.Close())
		equal(t, "value", <-value, "old")
		equal(t, "closed behind", errors.Is(behind.Get(t.Context(), nil, ignore), stores.ErrClosed), true)
	})
}

type parallelStore struct{ stores.Store }

func (parallelStore) ScansInParallel() bool { return true }

func TestScansInParallelIfTheStoreBehindItDoes(t *testing.T) {
	if stores.ScansInParallel(open(t, mock.NewStore(), ample, time.Second)) {
		t.Error("it does, over a store that does not")
	}
	if !stores.ScansInParallel(open(t, parallelStore{mock.NewStore()}, ample, time.Second)) {
		t.Error("it does not, over a store that does")
	}
}
