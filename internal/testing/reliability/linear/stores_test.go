package linear

import (
	"context"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/memory"
)

// historyLength is the least number of answered calls in a history.
const historyLength = 400

var withCache = mapper.Cache(1<<20, 0)

func TestHistoriesAreLinearizable(t *testing.T) {
	t.Parallel()
	t.Run("memory", func(t *testing.T) {
		checkStore(t, func() opener { return func() stores.Store { return memory.New() } })
	})
	t.Run("shared mock", func(t *testing.T) {
		checkStore(t, func() opener {
			data := mock.NewStore()
			return func() stores.Store { return data.Shared() }
		})
	})
	teststores.All(t, func(t *testing.T, place *teststores.Place) {
		checkStore(t, func() opener {
			empty := place.Another(t)
			return func() stores.Store { return empty.Open(t) }
		})
	})
}

// opener gives connections to one store. It is called once if that is owned.
type opener func() stores.Store

// checkStore checks histories on empty stores, and on an owned one does so again
// with the cache on.
func checkStore(t *testing.T, empty func() opener) {
	var plain, cached tally
	var hits uint64
	for n := range byForm(1, 20) {
		h, owned := newHistory(t, n, empty())
		h.record(func() { h.awaitAnswers(historyLength) })
		plain.check(h)
		if owned {
			h, _ = newHistory(t, n, empty(), withCache)
			h.record(func() { h.awaitAnswers(historyLength) })
			cached.check(h)
			hits += h.clients[0].db.CacheStats().Hits
		}
	}
	t.Log(&plain)
	if cached.histories == 0 {
		return
	}
	t.Logf("with the cache, which had %d hits, %v", hits, &cached)
	if hits == 0 {
		t.Error("the cache answered no read")
	}
}

// newHistory gives each client a DB and a connection of its own, or all of them
// one DB if the store is owned.
func newHistory(t *testing.T, number int, open opener, opts ...mapper.Option) (h *history, owned bool) {
	t.Helper()
	first := open()
	h = &history{t: t, number: number, callTime: hangTimeout, clients: []*client{connect(t, yielding{first}, opts...)}}
	if opts != nil { // a cache fills only if reads outnumber writes
		h.extraCalls = slices.Repeat(plainReads, 10)
	}
	owned = first.Capabilities().Owned
	if owned {
		h.clients = slices.Repeat(h.clients, clientCount)
	}
	for len(h.clients) < clientCount {
		h.clients = append(h.clients, connect(t, yielding{open()}, opts...))
	}
	return h, owned
}

// yielding lets other goroutines run around each call, so that even on one core,
// and on a store that never waits, clients come between a read and its commit.
type yielding struct{ stores.Store }

func yield() {
	for range rand.IntN(3) {
		runtime.Gosched()
	}
}

func (s yielding) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	defer yield()
	return s.Store.Get(ctx, keys, visit)
}

func (s yielding) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	defer yield()
	return s.Store.Scan(ctx, ranges, visit)
}

func (s yielding) Commit(ctx context.Context, b *stores.Batch) error {
	yield()
	defer yield()
	return s.Store.Commit(ctx, b)
}
