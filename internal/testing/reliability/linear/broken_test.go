package linear

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

// flaw stands in for a store's Commit.
type flaw func(ctx context.Context, s stores.Store, b *stores.Batch) error

// flawed is a store that commits wrongly, once its clients have registered.
type flawed struct {
	stores.Store
	flaw flaw
	on   *atomic.Bool
}

func (s flawed) Commit(ctx context.Context, b *stores.Batch) error {
	if !s.on.Load() {
		return s.Store.Commit(ctx, b)
	}
	return s.flaw(ctx, s.Store, b)
}

// recordFlawed records a history of clients that share one DB.
func recordFlawed(t *testing.T, number int, f flaw, opts ...mapper.Option) *history {
	var on atomic.Bool
	h, _ := newHistory(t, number, func() stores.Store { return flawed{mock.NewStore(), f, &on} }, opts...)
	on.Store(true)
	h.mayFail = true
	h.record(func() { h.awaitAnswers(historyLength) })
	return h
}

// sometimes gives a flaw to one in n of the commits that write.
func sometimes(n int, f flaw) flaw {
	return func(ctx context.Context, s stores.Store, b *stores.Batch) error {
		if len(b.Writes) == 0 || rand.IntN(n) > 0 {
			return s.Commit(ctx, b)
		}
		return f(ctx, s, b)
	}
}

func skipping(kind stores.CheckKind) flaw {
	return func(ctx context.Context, s stores.Store, b *stores.Batch) error {
		b.Checks = slices.Clone(b.Checks)
		for i, check := range b.Checks {
			if check.Kind == kind { // one that always holds keeps the others in their places
				b.Checks[i] = stores.Check{Kind: stores.Absent, Space: "nowhere", Key: []byte{1}}
			}
		}
		return s.Commit(ctx, b)
	}
}

var flaws = map[string]flaw{
	"skips checks of what was read": skipping(stores.Unchanged),
	"skips checks of absence":       skipping(stores.Absent),
	"skips checks of ranges":        skipping(stores.RangeUnchanged),
	"does not check a View": func(ctx context.Context, s stores.Store, b *stores.Batch) error {
		if len(b.Writes) == 0 {
			return nil
		}
		return s.Commit(ctx, b)
	},
	"loses writes": sometimes(50, func(ctx context.Context, s stores.Store, b *stores.Batch) error {
		return s.Commit(ctx, &stores.Batch{Checks: b.Checks})
	}),
	"applies a commit in two parts": func(ctx context.Context, s stores.Store, b *stores.Batch) error {
		half := (len(b.Writes) + 1) / 2
		if err := (yielding{s}).Commit(ctx, &stores.Batch{Checks: b.Checks, Writes: b.Writes[:half]}); err != nil {
			return err
		}
		return s.Commit(ctx, &stores.Batch{Writes: b.Writes[half:]})
	},
	"denies a commit that it applied": sometimes(50, func(ctx context.Context, s stores.Store, b *stores.Batch) error {
		_ = s.Commit(ctx, b)
		return mock.ErrInjected
	}),
}

// lagging is a store whose plain reads may repeat the last answer for a key, as
// from a replica that is behind.
type lagging struct {
	stores.Store
	last sync.Map
}

func (s *lagging) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	if len(keys) != 1 || keys[0].Stamp || keys[0].Fresh {
		return s.Store.Get(ctx, keys, visit)
	}
	name := keys[0].Space + string(keys[0].Bytes)
	if old, ok := s.last.Load(name); ok && rand.IntN(20) == 0 {
		return visit(0, stores.Entry{Key: keys[0].Bytes, Value: old.([]byte)})
	}
	return s.Store.Get(ctx, keys, func(i int, e stores.Entry) error {
		s.last.Store(name, bytes.Clone(e.Value))
		return visit(i, e)
	})
}

func TestTheCheckerCatchesAStoreThat(t *testing.T) {
	for name, f := range flaws {
		t.Run(name, func(t *testing.T) {
			catch(t, func(n int) *history { return recordFlawed(t, n, f) })
		})
	}
	t.Run("gives stale reads", func(t *testing.T) {
		catch(t, func(n int) *history {
			h, _ := newHistory(t, n, func() stores.Store { return &lagging{Store: mock.NewStore()} })
			h.record(func() { h.awaitAnswers(historyLength) })
			return h
		})
	})
}

// catch records histories until one is not linearizable.
func catch(t *testing.T, record func(number int) *history) {
	const tries = 1000
	for n := range tries {
		if record(n).verdict() == porcupine.Illegal {
			t.Logf("caught in history %d", n+1)
			return
		}
	}
	t.Errorf("seed %d: not caught in %d histories", *seed, tries)
}

// The store keeps its contract here: it says that it does not know, and applies
// the commit at once, or some commits later, or never.
func TestHistoriesWithUnknownOutcomesAreLinearizable(t *testing.T) {
	for name, opts := range map[string][]mapper.Option{"plain": nil, "cached": {withCache}} {
		t.Run(name, func(t *testing.T) {
			var sum tally
			for n := range byForm(5, 300) {
				sum.check(recordFlawed(t, n, unknownOutcomes(), opts...))
			}
			t.Log(&sum)
			if sum.unknown == 0 {
				t.Error("no outcome was unknown")
			}
		})
	}
}

func unknownOutcomes() flaw {
	const most = 6 // each can double the checker's work
	var unknown atomic.Int64
	delayed := make(chan *stores.Batch, most)
	lose := sometimes(30, func(ctx context.Context, s stores.Store, b *stores.Batch) error {
		switch n := unknown.Add(1); {
		case n > most:
			return s.Commit(ctx, b)
		case n%3 == 0:
			_ = s.Commit(ctx, b)
		case n%3 == 1:
			delayed <- teststores.CloneBatch(b)
		}
		return fmt.Errorf("%w: %w", stores.ErrUnknownOutcome, mock.ErrInjected)
	})
	return func(ctx context.Context, s stores.Store, b *stores.Batch) error {
		if rand.IntN(5) == 0 {
			select {
			case late := <-delayed:
				_ = s.Commit(ctx, late)
			default:
			}
		}
		return lose(ctx, s, b)
	}
}
