package autokey_test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"reflect"
	"testing"

	_ "github.com/kvmap/kvmap/codec/msgpack"
	"github.com/kvmap/kvmap/internal/engine/autokey"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

type item[K any] struct {
	_  struct{} `kv:"entity=items"`
	ID K        `kv:"key,auto"`
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func schemaFor[K any]() *entity.Schema {
	model := must(schema.Build(reflect.TypeFor[item[K]](), nil))
	return entity.Unchecked(must(entity.NewLayout(model.Entity)), model)
}

func newStore() autokey.Store {
	store := mock.NewStore()
	runner := txn.NewRunner(store, func(context.Context, stores.Check) error { return nil })
	return autokey.Store{Runner: runner, Records: store, Ordered: true}
}

func TestTwoProcessesNeverGetTheSameKey(t *testing.T) {
	store := newStore()
	s := schemaFor[int64]()
	counters := []*autokey.Counter{autokey.NewCounter(store), autokey.NewCounter(store)}
	given := map[uint64]bool{}
	for i := range 200 {
		first := must(counters[i%2].Take(t.Context(), s, 3, 0, nil))
		for key := first; key < first+3; key++ {
			if key == 0 || given[key] {
				t.Fatalf("got the key %d", key)
			}
			given[key] = true
		}
	}
}

func TestGeneratedKeysPassOnlyTheExplicitOnesInTheirWay(t *testing.T) {
	counter := autokey.NewCounter(newStore())
	if first := must(counter.Take(t.Context(), schemaFor[int64](), 2, 0, []uint64{1 << 40, 2, 3})); first != 4 {
		t.Errorf("the first key is %d", first)
	}
}

func TestAnExplicitKeyRaisesTheCounterUnlessItIsNearTheGreatest(t *testing.T) {
	s := schemaFor[int64]()
	for explicit, want := range map[uint64]uint64{500: 501, math.MaxInt64: 1} {
		counter := autokey.NewCounter(newStore())
		autokey.Explicit{}.With(counter, s, tuple.AppendUint(nil, explicit)).RaiseCounters(t.Context())
		if got := must(counter.Take(t.Context(), s, 1, 0, nil)); got != want {
			t.Errorf("after %d came %d, want %d", explicit, got, want)
		}
	}
}

func TestANarrowKeyRunsOutAtItsLastValue(t *testing.T) {
	counter := autokey.NewCounter(newStore())
	s := schemaFor[int8]()
	must(counter.Take(t.Context(), s, math.MaxInt8, 0, nil))
	if _, err := counter.Take(t.Context(), s, 1, 0, nil); !errors.Is(err, errs.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestAReleasedSeriesLeavesTheCounterAsItWas(t *testing.T) {
	store := newStore()
	counter := autokey.NewCounter(store)
	series := must(counter.ReserveSeries(t.Context(), schemaFor[int64](), 1000, 5))
	if err := counter.ReleaseSeries(t.Context(), "items", series); err != nil {
		t.Fatal(err)
	}
	if stored := must(store.Stored(t.Context(), "items")); series.First != 1001 || stored != 0 {
		t.Errorf("the series began at %d, and the counter is %d", series.First, stored)
	}
}

func TestASeriesOfUUIDsAscendsAndCanBeRepeated(t *testing.T) {
	s := schemaFor[string]()
	series := must(autokey.NewCounter(newStore()).ReserveSeries(t.Context(), s, 0, 5000))
	repeated := autokey.Series{Time: series.Time, Seed: series.Seed}
	for n := range uint64(5000) {
		key := series.Value(s.Layout, n)
		if !bytes.Equal(key, repeated.Value(s.Layout, n)) || bytes.Compare(key, series.Value(s.Layout, n+1)) >= 0 {
			t.Fatalf("key %d is %q", n, key)
		}
	}
}
