package kvsuite_test

import (
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func TestConcurrentAddsEachGetTheirOwnSum(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		counters := must(kv.OpenCounters(t.Context(), db, "counters"))(t)
		got := make([]int64, 40)
		want := make([]int64, 40)
		var callers sync.WaitGroup
		for i := range got {
			want[i] = int64(i + 1)
			callers.Go(func() {
				var err error
				if got[i], err = counters.Add(t.Context(), "n", 1); err != nil {
					t.Error(err)
				}
			})
		}
		callers.Wait()
		slices.Sort(got)
		gives(got, nil)(t, want)
	})
}

func TestOverflowLeavesTheCounterAsItWas(t *testing.T) {
	ctx := t.Context()
	counters := must(kv.OpenCounters(ctx, newDB(t, mock.NewStore()), "counters"))(t)
	for key, limit := range map[string]int64{"up": math.MaxInt64, "down": math.MinInt64} {
		gives(counters.Add(ctx, key, limit))(t, limit)
		for _, delta := range []int64{limit, limit>>62 | 1} {
			fails(t, errorOf(counters.Add(ctx, key, delta)), mapper.ErrTooLarge, "overflows")
		}
		gives(counters.Add(ctx, key, 0))(t, limit)
		gives(counters.Add(ctx, key, ^limit))(t, -1)
	}
}
