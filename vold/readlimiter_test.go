package vold_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/memory"
	"github.com/kvmap/kvmap/vold"
)

// distantStore takes a round trip for each read. It counts the reads, and the most
// bytes that those under way had handed over.
type distantStore struct {
	stores.Store
	reads atomic.Int64

	mu             sync.Mutex
	held, mostHeld int
}

const roundTrip = time.Millisecond

func (s *distantStore) hold(size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held += size
	s.mostHeld = max(s.mostHeld, s.held)
}

func (s *distantStore) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	s.reads.Add(1)
	size := 0
	scanned, err := s.Store.Scan(ctx, ranges, func(i int, e stores.Entry) (bool, error) {
		size += len(e.Value)
		return visit(i, e)
	})
	s.hold(size)
	time.Sleep(roundTrip)
	s.hold(-size)
	return scanned, err
}

func (s *distantStore) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	time.Sleep(roundTrip)
	return s.Store.Get(ctx, keys, visit)
}

// roundTrips calls request from n goroutines, and returns how many round trips that lasted.
func roundTrips(n int, request func(i int)) int {
	start := time.Now()
	var requests sync.WaitGroup
	for i := range n {
		requests.Go(func() { request(i) })
	}
	requests.Wait()
	return int(time.Since(start) / roundTrip)
}

func TestManySmallRequestsWaitForTheStoreTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCaller(t, &distantStore{Store: memory.New()}, vold.Config{})
		c.send("PUT /?a//k=1&b//k=2", "PUT /?"+numbered(600, "s//k%d=v&"))
		if n := roundTrips(1000, func(int) { c.finds("/?k", "/:k=1,2") }); n > 25 {
			t.Errorf("1,000 GETs lasted %d round trips", n)
		}
		if n := roundTrips(600, func(i int) { c.send(fmt.Sprintf("POST /?s//k%d", i)) }); n > 10 {
			t.Errorf("600 POSTs lasted %d round trips", n)
		}
	})
}

func TestBusyServerGivesEverySourceOfAKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &distantStore{Store: memory.New()}
		c := newCaller(t, store, vold.Config{})
		c.send("PUT /?a//three=1&b//three=2&c//three=3", "PUT /?a//four=1&b//four=2&c//four=3&d//four=4")
		roundTrips(100, func(int) {
			c.finds("/?three", "/:three=1,2,3")
			c.finds("/?four", "/:four=1,2,3,4")
			c.finds("/child?four", "/:four=1,2,3,4")
		})
		store.reads.Store(0)
		c.finds("/?four", "/:four=1,2,3,4")
		if n := store.reads.Load(); n != 1 {
			t.Errorf("a GET on an idle server took %d scans", n)
		}
	})
}

func TestShortScansKeepToTheMemoryLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &distantStore{Store: memory.New()}
		c := newCaller(t, store, vold.Config{})
		c.putLargeSources(17, "v")
		roundTrips(70, func(int) { c.do("HEAD /?k") })
		if store.mostHeld > 156<<20 {
			t.Errorf("the scans held %d MiB", store.mostHeld>>20)
		}
	})
}
