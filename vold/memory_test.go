package vold_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/memory"
	"github.com/kvmap/kvmap/vold"
)

const memoryLimit = 256 << 20

// holdingStore keeps a read from returning once it has handed over its records,
// while it has a release to wait for. It counts the bytes of such reads.
type holdingStore struct {
	stores.Store
	release chan struct{}
	held    atomic.Int64
}

func (s *holdingStore) hold(size int) {
	if s.release != nil {
		s.held.Add(int64(size))
		<-s.release
	}
}

func (s *holdingStore) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	size := 0
	defer func() { s.hold(size) }()
	return s.Store.Scan(ctx, ranges, func(i int, e stores.Entry) (bool, error) {
		size += len(e.Value)
		return visit(i, e)
	})
}

func (s *holdingStore) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	size := 0
	defer func() { s.hold(size) }()
	return s.Store.Get(ctx, keys, func(i int, e stores.Entry) error {
		size += len(e.Value)
		return visit(i, e)
	})
}

// putLargeSources gives the key /k a record of 250 KiB from each of n sources.
func (c caller) putLargeSources(n int, letter string) {
	for i := range n {
		value := fmt.Sprint(i, strings.Repeat(letter, 250<<10))
		c.inJSON().send(fmt.Sprintf("PUT /\n"+`[{"name":"k","source":"s%d","values":["%s"]}]`, i, value))
	}
}

func TestConcurrentReadsOfALargeKeyKeepToTheMemoryLimit(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds to fill the memory limit")
	}
	for name, request := range map[string]string{
		"one name":      "GET /?k",
		"several names": "GET /?k&other",
		"a parent":      "GET /child?k",
		"a prefix":      "GET /?k...",
		"a refresh":     "POST /?" + numbered(17, "s%d//k&"),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := &holdingStore{Store: memory.New()}
				c := newCaller(t, store, vold.Config{})
				c.putLargeSources(17, "v")
				store.release = make(chan struct{})
				var requests sync.WaitGroup
				for range 70 {
					requests.Go(func() {
						if w := c.do(request); w.Code != http.StatusOK && w.Code != http.StatusServiceUnavailable {
							t.Errorf("got status %d", w.Code)
						}
					})
				}
				synctest.Wait()
				if held := store.held.Load(); held > memoryLimit {
					t.Errorf("the requests hold %d MiB", held>>20)
				}
				close(store.release)
				requests.Wait()
				c.send(request)
			})
		})
	}
}

func TestRecordsThatAWriteReadsAreCounted(t *testing.T) {
	c := onMock(t)
	c.putLargeSources(140, "v")
	keys := numbered(140, "s%d//k=v&")
	c.refuses("POST /?"+keys, http.StatusRequestEntityTooLarge, "send fewer keys")
	c.stamped(1).refuses("PUT /?"+keys, http.StatusRequestEntityTooLarge, "send fewer keys")
	c.send("POST /?"+numbered(20, "s%d//k&"), "DELETE /?"+keys)
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestReplyIsNotCopiedWhileItIsSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 40 * 250 << 10
		c := onMock(t)
		c.putLargeSources(40, `\"`)
		r := httptest.NewRequest(http.MethodGet, "http://localhost/?k", nil)
		r.RemoteAddr = "127.0.0.1:50000"
		r.Header.Set("Accept", "application/json")
		gone := make(chan struct{})
		defer close(gone)
		before := liveHeap()
		go c.handler.ServeHTTP(unread{httptest.NewRecorder(), gone}, r)
		synctest.Wait()
		if held := liveHeap() - before; held > size*3/2 {
			t.Errorf("a reply of %d bytes holds %d", size, held)
		}
	})
}

func TestLongValueKeepsItsCharacters(t *testing.T) {
	c := onMock(t)
	c.send("PUT /?k=" + strings.Repeat("€😀%22", 5000))
	c.finds("/?k", "/:k="+strings.Repeat(`€😀"`, 5000))
	if reply := c.send("GET /?k"); !strings.Contains(reply, strings.Repeat("€😀&#34;", 5000)) {
		t.Errorf("got %.200s", reply)
	}
}
