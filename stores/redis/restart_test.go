package redis_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/redis"
)

// onEachClient runs a test with a store that has its own client, and with one on the application's.
func onEachClient(t *testing.T, test func(t *testing.T, open func(url string, relaxed bool) stores.Store)) {
	t.Run("Open", func(t *testing.T) {
		test(t, func(url string, relaxed bool) stores.Store {
			if relaxed {
				url += "&durability=relaxed"
			}
			return servertest.Open(t, url, stores.Options{})
		})
	})
	t.Run("New", func(t *testing.T) {
		test(t, func(url string, relaxed bool) stores.Store {
			_, namespace, _ := strings.Cut(url, "namespace=")
			store, err := redis.New(t.Context(), connect(t, url, 0), redis.Config{Namespace: namespace, Relaxed: relaxed})
			must(t, err)
			t.Cleanup(func() { must(t, store.Close()) })
			return store
		})
	})
}

// everyCall returns one call of each kind.
func everyCall(store stores.Store) map[string]func(context.Context) error {
	key := stores.Key{Space: "a", Bytes: []byte("k")}
	ignore := func(int, stores.Entry) error { return nil }
	return map[string]func(context.Context) error{
		"Get":      func(ctx context.Context) error { return store.Get(ctx, []stores.Key{key}, ignore) },
		"bulk Get": func(ctx context.Context) error { return store.Get(ctx, []stores.Key{key, key}, ignore) },
		"Scan": func(ctx context.Context) error {
			_, err := store.Scan(ctx, []stores.Range{{Space: "a"}}, func(int, stores.Entry) (bool, error) { return true, nil })
			return err
		},
		"Count": func(ctx context.Context) error {
			_, err := store.Count(ctx, stores.Range{Space: "a"})
			return err
		},
		"Spaces": func(ctx context.Context) error {
			_, err := store.Spaces(ctx)
			return err
		},
		"Commit": func(ctx context.Context) error {
			return store.Commit(ctx, &stores.Batch{Writes: []stores.Write{put("a", "k")}})
		},
		"Commit of checks": func(ctx context.Context) error {
			return store.Commit(ctx, &stores.Batch{Checks: []stores.Check{{Kind: stores.Absent, Space: "a", Key: []byte("none")}}})
		},
		"DropSpace": func(ctx context.Context) error { return store.DropSpace(ctx, "b") },
	}
}

// wantEveryCallRefused allows each connection that the client holds to fail once.
func wantEveryCallRefused(t *testing.T, store stores.Store, cause string) {
	t.Helper()
	for name, call := range everyCall(store) {
		eventually(t, name+" names the cause", func() bool {
			err := call(t.Context())
			if err == nil {
				t.Fatalf("%s succeeded, want a refusal that says %q", name, cause)
			}
			return errors.Is(err, stores.ErrUnsupported) && strings.Contains(err.Error(), cause)
		})
	}
}

func TestServerThatRestartsWithWorseSettingsIsRefused(t *testing.T) {
	for _, c := range []struct {
		engine             *servertest.Engine
		setting, bad, good string
		relaxed            bool
	}{
		{servertest.Redis, "appendonly", "no", "yes", false},
		{servertest.Valkey, "appendfsync", "everysec", "always", false},
		{servertest.Redis, "maxmemory-policy", "allkeys-lru", "noeviction", true},
	} {
		t.Run(c.setting, func(t *testing.T) {
			onEachClient(t, func(t *testing.T, open func(string, bool) stores.Store) {
				server := servertest.New(t, c.engine, "--"+c.setting, c.bad)
				mend := "CONFIG SET " + c.setting + " " + c.good
				admin(t, server)(mend)
				store := open(server.URL(), c.relaxed)
				must(t, commit(t, store, put("a", "first")))

				server.Kill()
				must(t, server.Restart())
				wantEveryCallRefused(t, store, c.setting+" "+c.bad)

				admin(t, server)(mend)
				eventually(t, "the store writes again", func() bool { return commit(t, store, put("a", "second")) == nil })
			})
		})
	}
}

func TestSettingThatWorsensOnARunningServerIsNoticed(t *testing.T) {
	t.Parallel()
	server := servertest.New(t, servertest.Redis)
	store := servertest.Open(t, server.URL(), stores.Options{})
	admin(t, server)("CONFIG SET appendfsync no")
	eventually(t, "a commit is refused", func() bool { return commit(t, store, put("a", "k")) != nil })
	wantEveryCallRefused(t, store, "appendfsync no")
}

func TestClusterNodeThatBeginsToEvictIsRefused(t *testing.T) {
	t.Parallel()
	cluster := servertest.NewCluster(t, servertest.Redis, 1, 0)
	store := servertest.Open(t, cluster.URL(), stores.Options{})
	must(t, commit(t, store, put("a", "k")))
	on(t, cluster.Primaries[0], "CONFIG SET maxmemory-policy allkeys-lru")
	eventually(t, "a commit is refused", func() bool { return commit(t, store, put("a", "k")) != nil })
	wantError(t, commit(t, store, put("a", "k")), "maxmemory-policy allkeys-lru")
}

func demote(t *testing.T, old, primary *servertest.Server) {
	t.Helper()
	host, port, err := net.SplitHostPort(primary.Addr)
	must(t, err)
	admin(t, old)(fmt.Sprintf("REPLICAOF %s %s", host, port))
}

func TestDemotedPrimaryIsNeitherReadNorWritten(t *testing.T) {
	onEachClient(t, func(t *testing.T, open func(string, bool) stores.Store) {
		old := servertest.New(t, servertest.Redis)
		store := open(old.URL(), true)
		must(t, commit(t, store, put("a", "k")))
		demote(t, old, servertest.New(t, servertest.Redis))
		wantEveryCallRefused(t, store, "is a replica")

		admin(t, old)("REPLICAOF NO ONE")
		must(t, commit(t, store, put("a", "k")))
	})
}

// A hosted server's name moves to the new primary, and open connections stay with the old.
func TestAddressThatMovesToTheNewPrimaryIsFollowed(t *testing.T) {
	old := servertest.New(t, servertest.Redis)
	next := servertest.New(t, servertest.Redis)
	var target atomic.Pointer[string]
	target.Store(&old.Addr)
	link := relay{target: func() string { return *target.Load() }}
	store := servertest.Open(t, strings.Replace(old.URL(), old.Addr, link.start(t), 1), stores.Options{})
	must(t, commit(t, store, put("a", "k")))

	target.Store(&next.Addr)
	demote(t, old, next)
	eventually(t, "the store writes again", func() bool { return commit(t, store, put("a", "k")) == nil })
	if got := admin(t, next)("DBSIZE"); got == "0" {
		t.Error("the new primary has nothing")
	}
}
