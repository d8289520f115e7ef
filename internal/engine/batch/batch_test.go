package batch_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/kvmap/kvmap/internal/engine/batch"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

func numbers(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

func TestBatchesShrinkToTheStoresLimitAndKeepTheirOrder(t *testing.T) {
	const limit = 30
	var committed []int
	refusals := 0
	done, err := batch.Commit(batch.NewSizer(), numbers(500), func(items []int) (int, error) {
		if len(items) > limit {
			refusals++
			return 0, errs.ErrTooLarge
		}
		committed = append(committed, items...)
		return len(items), nil
	})
	if err != nil || done != 500 || !slices.Equal(committed, numbers(500)) || refusals != 2 {
		t.Errorf("%d done after %d refusals (%v): %v", done, refusals, err, committed)
	}
}

func TestAnItemThatIsTooLargeAloneEndsTheJob(t *testing.T) {
	done, err := batch.Commit(batch.NewSizer(), numbers(10), func(items []int) (int, error) {
		if slices.Contains(items, 7) {
			return 0, errs.ErrTooLarge
		}
		return 0, nil
	})
	if done != 7 || !errors.Is(err, errs.ErrTooLarge) {
		t.Errorf("%d done (%v)", done, err)
	}
}

func TestBatchesGrowAgainAfterContention(t *testing.T) {
	var sizes []int
	_, err := batch.Commit(batch.NewSizer(), numbers(450), func(items []int) (int, error) {
		sizes = append(sizes, len(items))
		if len(sizes) == 1 {
			return 0, batch.ErrContended
		}
		return 0, nil
	})
	if want := []int{100, 50, 100, 200, 100}; err != nil || !slices.Equal(sizes, want) {
		t.Errorf("got %v (%v), want %v", sizes, err, want)
	}
}

func TestLargeRecordsMakeSmallBatches(t *testing.T) {
	sizer := batch.NewSizer()
	sizer.Learn(10, 10<<20)
	if sizer.Size() != 7 {
		t.Errorf("a batch has %d records of 1 MiB", sizer.Size())
	}
}

func TestPagesGiveEachEntryOnce(t *testing.T) {
	store := mock.NewStore()
	var writes []stores.Write
	for i := range byte(10) {
		writes = append(writes, stores.Write{Space: "s", Key: []byte{i}, Value: []byte{i}})
	}
	if err := store.Commit(t.Context(), &stores.Batch{Writes: writes}); err != nil {
		t.Fatal(err)
	}
	var pages [][]stores.Entry
	err := batch.Pages(t.Context(), store, stores.Range{Space: "s"}, batch.SizerUpTo(4), func(page []stores.Entry) error {
		pages = append(pages, page)
		return nil
	})
	var values []int
	for _, e := range slices.Concat(pages...) {
		values = append(values, int(e.Value[0]))
	}
	if err != nil || len(pages) != 3 || !slices.Equal(values, numbers(10)) {
		t.Errorf("%d pages (%v): %v", len(pages), err, values)
	}
}

func TestConcurrentlyMakesEachCallOnce(t *testing.T) {
	calls := make([]atomic.Int32, 500)
	batch.Concurrently(len(calls), func(i int) { calls[i].Add(1) })
	for i := range calls {
		if n := calls[i].Load(); n != 1 {
			t.Fatalf("call %d was made %d times", i, n)
		}
	}
}

func TestConcurrentlyPassesAPanicOn(t *testing.T) {
	defer func() {
		if cause := recover(); cause != "a bug" {
			t.Errorf("recovered %v", cause)
		}
	}()
	batch.Concurrently(3, func(int) { panic("a bug") })
}

func TestTheBreakerOpensForTimeoutsOnly(t *testing.T) {
	for cause, wantSkipped := range map[error]bool{context.DeadlineExceeded: true, errs.ErrConflict: false} {
		var breaker batch.Breaker
		var last error
		for range 40 {
			last = breaker.Try(func() error { return cause })
		}
		if errors.Is(last, errs.ErrSkipped) != wantSkipped {
			t.Errorf("after %v: %v", cause, last)
		}
	}
}
