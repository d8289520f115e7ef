package redis_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
)

// beyondClientTimeout is longer than rueidis waits for a reply by default.
const beyondClientTimeout = 12 * time.Second

// timeOut makes many calls from a few goroutines, each with a deadline that must pass.
func timeOut(t *testing.T, calls ...func(context.Context) error) {
	var callers sync.WaitGroup
	for _, call := range calls {
		callers.Go(func() {
			for range 600 / len(calls) {
				ctx, cancel := context.WithTimeout(t.Context(), 2*time.Millisecond)
				err := call(ctx)
				cancel()
				if !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("got %v, want the context's error", err)
					return
				}
			}
		})
	}
	callers.Wait()
}

func TestCallsThatTimeOutDoNotPileUp(t *testing.T) {
	onEachClient(t, func(t *testing.T, open func(string, bool) stores.Store) {
		proxy := servertest.NewProxy(t, servertest.Shared(t, servertest.Redis))
		store := open(proxy.URL(), false)
		var calls []func(context.Context) error
		for _, call := range everyCall(store) {
			must(t, call(t.Context()))
			calls = append(calls, call)
		}
		before := runtime.NumGoroutine()
		proxy.Hang()
		defer proxy.Resume()
		timeOut(t, calls...)
		// The proxy has two for each connection.
		if left := runtime.NumGoroutine() - before; left > 300 {
			t.Errorf("600 calls left %d goroutines", left)
		}
		proxy.Resume()
		eventually(t, "the store writes again", func() bool { return commit(t, store, put("a", "k")) == nil })
	})
}

func TestFrozenShardPilesNothingUpAndHoldsUpNoOther(t *testing.T) {
	cluster := servertest.NewCluster(t, servertest.Redis, 2, 0)
	store := servertest.Open(t, cluster.URL(), stores.Options{})
	var keys [2]stores.Key
	for i, node := range cluster.Primaries {
		for name := "k"; on(t, node, "DBSIZE") == "0"; name += "k" {
			must(t, commit(t, store, put("a", name)))
			keys[i] = stores.Key{Space: "a", Bytes: []byte(name)}
			if on(t, node, "DBSIZE") == "0" {
				must(t, commit(t, store, remove(name)))
			}
		}
	}
	read := func(key stores.Key) func(context.Context) error {
		return func(ctx context.Context) error {
			return store.Get(ctx, []stores.Key{key}, func(int, stores.Entry) error { return nil })
		}
	}
	before := runtime.NumGoroutine()
	on(t, cluster.Primaries[0], "CLIENT PAUSE 600000")
	timeOut(t, read(keys[0]), read(keys[0]))
	if left := runtime.NumGoroutine() - before; left > 300 {
		t.Errorf("600 calls left %d goroutines", left)
	}
	// The deadline is before the client gives up on the frozen shard's connection.
	ctx, cancel := context.WithTimeout(t.Context(), 7*time.Second)
	defer cancel()
	must(t, read(keys[1])(ctx))
}

// These wait out the client's own timeout, so they run beside each other.
func TestContextDecidesHowLongACallMayTake(t *testing.T) {
	t.Parallel()
	server := servertest.New(t, servertest.Redis, "--appendonly", "no")
	large := put("large", "k")
	large.Value = make([]byte, 4<<20)
	slowLink := relay{target: func() string { return server.Addr }, bytesPerSecond: len(large.Value) / int(beyondClientTimeout.Seconds())}
	url := server.URL() + "&durability=relaxed"
	slow := servertest.Open(t, strings.Replace(url, server.Addr, slowLink.start(t), 1), stores.Options{})
	must(t, commit(t, servertest.Open(t, url, stores.Options{}), large))
	proxy := servertest.NewProxy(t, server)
	frozen := servertest.Open(t, proxy.URL()+"&durability=relaxed", stores.Options{})

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	calls := everyCall(frozen)
	calls["large Commit"] = func(ctx context.Context) error { return slow.Commit(ctx, &stores.Batch{Writes: []stores.Write{large}}) }
	calls["large Commit with no deadline"] = func(context.Context) error { return commit(t, slow, large) }
	calls["large Get"] = func(ctx context.Context) error {
		return slow.Get(ctx, []stores.Key{{Space: large.Space, Bytes: large.Key}}, func(int, stores.Entry) error { return nil })
	}
	for _, name := range []string{"second", "third", "fourth", "fifth"} { // enough to be merged
		calls[name+" Get"] = calls["Get"]
	}
	proxy.Hang()
	time.AfterFunc(beyondClientTimeout, proxy.Resume)
	var callers sync.WaitGroup
	for name, call := range calls {
		callers.Go(func() {
			if err := call(ctx); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
	callers.Wait()
}

func TestCancelledGetReturnsAndItsReplyGoesToNoOther(t *testing.T) {
	server := servertest.New(t, servertest.Redis)
	proxy := servertest.NewProxy(t, server)
	store := servertest.Open(t, proxy.URL(), stores.Options{})
	must(t, setValue(t, store, "v"))
	for range 6 { // more than the store keeps connections for reads
		wantGets(t, store, 1)
		proxy.Hang()
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(5*time.Millisecond, cancel)
		err := store.Get(ctx, []stores.Key{{Space: "a", Bytes: []byte("absent")}}, func(int, stores.Entry) error { return nil })
		proxy.Resume()
		if !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v, want the context's error", err)
		}
	}
	wantGets(t, store, 1)
	must(t, store.Close())
	do := admin(t, server)
	eventually(t, "its connections are closed", func() bool { return !strings.Contains(do("CLIENT LIST"), "name=kvmap-") })
}
