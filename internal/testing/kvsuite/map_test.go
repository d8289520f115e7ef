package kvsuite_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

type profile struct {
	Name string
	Tags []string
}

func keysOf[T any](t *testing.T, m *kv.Map[T], prefix string) (keys []string) {
	t.Helper()
	for e, err := range m.List(t.Context(), prefix) {
		ok(t, err)
		keys = append(keys, e.Key)
	}
	return keys
}

func TestValuesAreSetReadAndDeleted(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		m := open[profile](t, db, "profiles")
		ada := profile{"Ada", []string{}}
		fails(t, errorOf(m.Get(ctx, "ada")), kv.ErrNotFound, `kv.profiles "ada"`)
		ok(t, m.Set(ctx, "ada", profile{Name: "A"}))
		ok(t, m.Set(ctx, "ada", ada))
		ok(t, m.Set(ctx, "zero", profile{}))
		gives(m.Get(ctx, "ada"))(t, ada)
		gives(m.GetMany(ctx, []string{"zero", "nobody", "ada", "ada", ""}))(t, map[string]profile{"ada": ada, "zero": {}})
		fails(t, errorOf(open[profile](t, db, "others").Get(ctx, "ada")), kv.ErrNotFound, "kv.others")
		gives(db.Verify(ctx))(t, nil)

		ok(t, m.Delete(ctx, "ada", "nobody"))
		gives(m.GetMany(ctx, []string{"ada", "zero"}))(t, map[string]profile{"zero": {}})
	})
}

func TestListYieldsThePrefixInOrder(t *testing.T) {
	teststores.All(t, func(t *testing.T, place *teststores.Place) {
		store := place.Open(t)
		m := open[int](t, newDB(t, store), "m")
		keys := []string{"a", "a\x00", "a%", "a/1", "a/2", "a\xff", "a\xff\xff", "b"}
		for _, key := range slices.Backward(keys) {
			ok(t, m.Set(t.Context(), key, len(key)))
		}
		for prefix, want := range map[string][]string{"": keys, "a": keys[:7], "a%": keys[2:3], "a/": keys[3:5], "a\xff": keys[5:7], "c": nil} {
			got := keysOf(t, m, prefix)
			if !store.Capabilities().Ordered {
				slices.Sort(got)
			}
			gives(got, nil)(t, want)
		}
	})
}

func TestListReadsInChunksAndAllowsWrites(t *testing.T) {
	const n = 5000
	store := mock.NewStore()
	ctx := t.Context()
	m := open[int](t, newDB(t, store), "m")
	for i := range n {
		ok(t, m.Set(ctx, fmt.Sprintf("k%04d", i), i))
	}
	store.ResetCalls()
	seen := 0
	for e, err := range m.List(ctx, "k") {
		gives(e, err)(t, &kv.Entry[int]{Key: fmt.Sprintf("k%04d", seen), Value: seen})
		ok(t, m.Delete(ctx, e.Key))
		seen++
	}
	if calls := store.Calls(); seen != n || !slices.ContainsFunc(calls[10:], isScan) {
		t.Errorf("listed %d entries with %d scans, want %d with scans among the deletes", seen, calls.Count(mock.Scan), n)
	}
}

func isScan(c mock.Call) bool { return c.Op == mock.Scan }

func TestOneOfManyCallersSetsAndSwaps(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		m := open[int](t, db, "m")
		gives(m.CompareAndSwap(ctx, "k", 0, 1))(t, false)
		for _, write := range []func(n int) (bool, error){
			func(n int) (bool, error) { return m.SetIfAbsent(ctx, "k", n) },
			func(n int) (bool, error) { return m.CompareAndSwap(ctx, "k", -1, n) },
		} {
			var callers sync.WaitGroup
			var winners, winner atomic.Int64
			for n := range 8 {
				callers.Go(func() {
					if won, err := write(n); err != nil {
						t.Error(err)
					} else if won {
						winners.Add(1)
						winner.Store(int64(n))
					}
				})
			}
			callers.Wait()
			gives(winners.Load(), nil)(t, 1)
			gives(m.Get(ctx, "k"))(t, int(winner.Load()))
			ok(t, m.Set(ctx, "k", -1))
		}
	})
}

func swaps[T any](name string, stored, old T, want bool) func(*testing.T) {
	return func(t *testing.T) {
		t.Run(name, func(t *testing.T) {
			m := open[T](t, newDB(t, mock.NewStore()), "m")
			ok(t, m.Set(t.Context(), "k", stored))
			gives(m.CompareAndSwap(t.Context(), "k", old, stored))(t, want)
		})
	}
}

func TestCompareAndSwapComparesWhatIsStored(t *testing.T) {
	now := time.Now()
	india := now.In(time.FixedZone("IST", 19800))
	odd := now.In(time.FixedZone("", 1))
	otherNaN := math.Float64frombits(0xfff8000000000002)
	minusZero := math.Copysign(0, -1)
	type Base struct{ At *time.Time }
	type nested struct {
		*Base
		ByName map[string][]time.Time `kv:"name=n"`
		Note   string                 `kv:"-"`
		hidden int
	}
	large := func() map[int]bool {
		m := map[int]bool{}
		for i := range 100 {
			m[i] = true
		}
		return m
	}
	for _, test := range []func(*testing.T){
		swaps("a time with its monotonic reading", now, now, true),
		swaps("one instant in two zones", india, now.UTC(), true),
		swaps("an offset that RFC 3339 lacks", odd, india, true),
		swaps("times a nanosecond apart", india, india.Add(1), false),
		swaps("text that looks like one instant", india.Format(time.RFC3339), now.UTC().Format(time.RFC3339), false),
		swaps("nested times and unstored fields",
			nested{&Base{&india}, map[string][]time.Time{"a": {odd}}, "x", 1}, nested{&Base{&odd}, map[string][]time.Time{"a": {now}}, "y", 2}, true),
		swaps("a nil embedded struct and an empty one", nested{}, nested{Base: &Base{}}, false),
		swaps("a nil time and a zero one", nil, &time.Time{}, false),
		swaps("two NaNs", math.NaN(), otherNaN, true),
		swaps("NaN and zero", math.NaN(), 0, false),
		swaps("two zeros", [1]float32{0}, [1]float32{float32(minusZero)}, true),
		swaps[any]("floats in an interface", map[string]any{"a": []any{otherNaN, 0.0}}, map[string]any{"a": []any{math.NaN(), minusZero}}, true),
		swaps[any]("times in an interface", []time.Time{india}, []time.Time{odd}, true),
		swaps[any]("an int and an int64", 1, int64(1), false),
		swaps[any]("an int and a float", 1, 1.0, false),
		swaps("nil and empty", nil, []byte{}, false),
		swaps("nil and nil", []string(nil), nil, true),
		swaps("lists that are split differently", [][]int{{1}, {2, 3}}, [][]int{{1, 2}, {3}}, false),
		swaps("pointers to equal values", new(5), new(5), true),
		swaps("maps in any order", large(), large(), true),
		swaps("a type that marshals itself", big.NewInt(7), big.NewInt(7), true),
		swaps("two values of such a type", big.NewInt(7), big.NewInt(8), false),
	} {
		test(t)
	}
}

func TestATransactionOnAShardedStoreTakesOneKey(t *testing.T) {
	teststores.Sharded(t, func(t *testing.T, place *teststores.Place) {
		ctx := t.Context()
		db := newDB(t, place.Open(t))
		counters := must(kv.OpenCounters(ctx, db, "counters"))(t)
		addBoth := func(a, b string) error {
			return db.Update(ctx, func(ctx context.Context) error {
				return errors.Join(errorOf(counters.Add(ctx, a, 1)), errorOf(counters.Add(ctx, b, 1)))
			})
		}
		ok(t, addBoth("a", "a"))
		fails(t, addBoth("a", "b"), mapper.ErrUnsupported, "only one record")
		gives(counters.GetMany(ctx, []string{"a", "b"}))(t, map[string]int64{"a": 2})
	})
}

func TestMapJoinsTransactions(t *testing.T) {
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		db := newDB(t, place.Open(t))
		ctx := t.Context()
		m := open[string](t, db, "m")
		counters := must(kv.OpenCounters(ctx, db, "counters"))(t)
		for _, outcome := range []error{errors.New("changed my mind"), nil} {
			err := db.Update(ctx, func(ctx context.Context) error {
				gives(m.SetIfAbsent(ctx, "k", "a"))(t, true)
				gives(m.SetIfAbsent(ctx, "k", "b"))(t, false)
				gives(m.CompareAndSwap(ctx, "k", "b", "c"))(t, false)
				gives(m.CompareAndSwap(ctx, "k", "a", "d"))(t, true)
				gives(counters.Add(ctx, "n", 2))(t, 2)
				fails(t, errorOf(m.Get(t.Context(), "k")), kv.ErrNotFound, "")
				return outcome
			})
			gives(err, nil)(t, outcome)
		}
		gives(m.Get(ctx, "k"))(t, "d")
		gives(counters.Get(ctx, "n"))(t, 2)
	})
}

func TestGetUsesTheCacheAndConditionalWritesDoNot(t *testing.T) {
	store := mock.NewStore().Shared()
	ctx := t.Context()
	m := open[int](t, newDB(t, store, mapper.Cache(1<<20, time.Hour)), "m")
	other := open[int](t, newDB(t, store.Shared()), "m")
	ok(t, other.Set(ctx, "k", 1))
	gives(m.Get(ctx, "k"))(t, 1)
	ok(t, other.Set(ctx, "k", 2))
	gives(m.Get(ctx, "k"))(t, 1)
	gives(m.CompareAndSwap(ctx, "k", 1, 3))(t, false)
	gives(m.CompareAndSwap(ctx, "k", 2, 3))(t, true)
	gives(m.Get(ctx, "k"))(t, 3)
}

func TestBadCallsNameTheCauseAndWriteNothing(t *testing.T) {
	ctx := t.Context()
	db := newDB(t, mock.NewStore())
	for _, name := range []string{"", "a b", "a,codec=json", "é", strings.Repeat("n", 61)} {
		fails(t, errorOf(kv.Open[int](ctx, db, name)), mapper.ErrInvalid, "map name")
	}
	m := open[any](t, db, strings.Repeat("n", 60))
	fails(t, errorOf(kv.Open[string](ctx, db, strings.Repeat("n", 60))), mapper.ErrSchema, "field Value")
	fails(t, errorOf(kv.Open[chan int](ctx, db, "channels")), mapper.ErrInvalid, "field Value")
	fails(t, m.Set(ctx, "", 1), mapper.ErrInvalid, "the key is empty")
	fails(t, m.Set(ctx, strings.Repeat("k", 40_000), 1), mapper.ErrTooLarge, "limit")
	fails(t, m.Set(ctx, "k", time.Second), mapper.ErrInvalid, "field Value")
	fails(t, errorOf(m.CompareAndSwap(ctx, "k", time.Second, 1)), mapper.ErrInvalid, "field Value")
	for _, ttl := range []kv.Option{kv.TTL(0), kv.TTL(-time.Second)} {
		fails(t, m.Set(ctx, "k", 1, ttl), mapper.ErrInvalid, "TTL")
		fails(t, errorOf(m.SetIfAbsent(ctx, "k", 1, ttl)), mapper.ErrInvalid, "TTL")
		fails(t, errorOf(m.CompareAndSwap(ctx, "k", 1, 2, ttl)), mapper.ErrInvalid, "TTL")
	}
	gives(keysOf(t, m, ""), nil)(t, nil)
}

func TestSetIfAbsentReportsATakenUniqueValueAsAnError(t *testing.T) {
	type user struct {
		Email string `kv:"unique"`
	}
	ctx := t.Context()
	m := open[user](t, newDB(t, mock.NewStore()), "m")
	gives(m.SetIfAbsent(ctx, "a", user{"ada@example.com"}))(t, true)
	fails(t, errorOf(m.SetIfAbsent(ctx, "b", user{"ada@example.com"})), mapper.ErrExists, "Email")
}

func TestLostAnswerIsAnErrorAndIsNotRepeated(t *testing.T) {
	store := mock.NewStore()
	ctx := t.Context()
	counters := must(kv.OpenCounters(ctx, newDB(t, store), "counters"))(t)
	store.On(mock.Commit).Times(3).FailAfter(nil)
	fails(t, errorOf(counters.SetIfAbsent(ctx, "n", 1)), mapper.ErrUnknownOutcome, "")
	fails(t, errorOf(counters.CompareAndSwap(ctx, "n", 1, 10)), mapper.ErrUnknownOutcome, "")
	fails(t, errorOf(counters.Add(ctx, "n", 5)), mapper.ErrUnknownOutcome, "")
	gives(counters.Get(ctx, "n"))(t, 15)
}
