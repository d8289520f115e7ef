package redis_test

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/redis"
)

// openReader returns a store that sends nothing of its own accord, and has got the key k from server.
// It reaches the server at addr.
func openReader(t *testing.T, server *servertest.Server, addr string) stores.Store {
	t.Helper()
	writer := servertest.Open(t, server.BaseURL(), stores.Options{})
	must(t, setValue(t, writer, "v"))
	must(t, writer.Close())
	reader := servertest.Open(t, strings.Replace(server.BaseURL(), server.Addr, addr, 1), stores.Options{ReadOnly: true})
	wantGets(t, reader, 2)
	return reader
}

func wantGets(t *testing.T, store stores.Store, n int) {
	t.Helper()
	for range n {
		if value, err := get(store, "k"); value != "v" || err != nil {
			t.Errorf("got %q and %v, want v", value, err)
		}
	}
}

func wantGetsRefused(t *testing.T, store stores.Store, cause string) {
	t.Helper()
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() {
			if _, err := get(store, "k"); !errors.Is(err, stores.ErrUnsupported) || !strings.Contains(err.Error(), cause) {
				t.Errorf("got %v, want a refusal that says %q", err, cause)
			}
		})
	}
	readers.Wait()
}

func TestGetOfOneKeyNeedsNoScriptOrInfo(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine *servertest.Engine) {
		server := servertest.New(t, engine)
		reader := openReader(t, server, server.Addr)
		do := admin(t, server)
		do("CONFIG RESETSTAT")
		wantGets(t, reader, 10)
		if n := calls(do, "info") + calls(do, "evalsha") + calls(do, "time"); n > 0 {
			t.Errorf("the gets took %d commands that they do not need", n)
		}
		if n := calls(do, "hget"); n != 10 {
			t.Errorf("10 gets read %d times", n)
		}
	})
}

func TestFirstGetAfterDemotionIsRefused(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine *servertest.Engine) {
		server := servertest.New(t, engine)
		reader := openReader(t, server, server.Addr)
		demote(t, server, servertest.New(t, engine))
		wantGetsRefused(t, reader, "is a replica")
	})
}

func TestFirstGetOnANewConnectionChecksTheServer(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine *servertest.Engine) {
		server := servertest.New(t, engine)
		evicting := servertest.New(t, engine, "--maxmemory-policy", "allkeys-lru")
		var target atomic.Pointer[string]
		target.Store(&server.Addr)
		link := relay{target: func() string { return *target.Load() }}
		reader := openReader(t, server, link.start(t))
		do := admin(t, server)

		do("CLIENT KILL TYPE normal")
		wantGets(t, reader, 2)

		target.Store(&evicting.Addr)
		do("CLIENT KILL TYPE normal")
		eventually(t, "a get names the cause", func() bool {
			_, err := get(reader, "k")
			if err == nil {
				t.Fatal("a get read from a server that was not inspected")
			}
			return strings.Contains(err.Error(), "allkeys-lru")
		})
	})
}

// Reads and commits have different connections, and only those for commits are left on the old server.
func TestCommitFollowsAnAddressThatReadsHaveFollowed(t *testing.T) {
	old := servertest.New(t, servertest.Redis)
	next := servertest.New(t, servertest.Redis)
	var target atomic.Pointer[string]
	target.Store(&old.Addr)
	link := relay{target: func() string { return *target.Load() }}
	store := servertest.Open(t, strings.Replace(old.URL(), old.Addr, link.start(t), 1), stores.Options{})
	for range 30 { // opens each shared connection
		must(t, setValue(t, store, "old"))
	}
	_, err := get(store, "k")
	must(t, err)

	target.Store(&next.Addr)
	do := admin(t, old)
	for client := range strings.Lines(do("CLIENT LIST")) {
		if strings.Contains(client, " name=kvmap-") {
			do("CLIENT KILL ID " + strings.TrimPrefix(strings.Fields(client)[0], "id="))
		}
	}
	demote(t, old, next)
	eventually(t, "the store writes again", func() bool { return setValue(t, store, "v") == nil })
	wantGets(t, store, 1)
}

func TestGetsWorkWhereNamesAreRefused(t *testing.T) {
	for _, command := range []string{"client|setname", "client|getname", "wait"} {
		t.Run(command, func(t *testing.T) {
			server := servertest.New(t, servertest.Redis)
			do := admin(t, server)
			do("ACL SETUSER default -" + command)
			reader := openReader(t, server, server.Addr)
			do("CONFIG RESETSTAT")
			wantGets(t, reader, 10)
			if n := calls(do, "hget"); n != 10 {
				t.Errorf("10 gets read %d times", n)
			}
			demote(t, server, servertest.New(t, servertest.Redis))
			wantGetsRefused(t, reader, "is a replica")
		})
	}
}

func TestApplicationsConnectionsAreNotRenamed(t *testing.T) {
	server := servertest.New(t, servertest.Redis)
	store, err := redis.New(t.Context(), connect(t, server.BaseURL(), 0), redis.Config{})
	must(t, err)
	defer func() { must(t, store.Close()) }()
	must(t, setValue(t, store, "v"))
	wantGets(t, store, 2)
	if clients := admin(t, server)("CLIENT LIST"); strings.Contains(clients, "name=kvmap") {
		t.Errorf("the server has these clients:\n%s", clients)
	}
}

func TestGetsWorkOnAServerThatAcceptsNoMoreConnections(t *testing.T) {
	server := servertest.New(t, servertest.Redis)
	reader := openReader(t, server, server.Addr)
	do := admin(t, server)
	do("CONFIG SET maxclients 1")
	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() { wantGets(t, reader, 100) })
	}
	readers.Wait()
}
