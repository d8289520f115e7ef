package redis_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/redis"
	"github.com/kvmap/kvmap/stores/storetest"
)

func TestMain(m *testing.M) {
	// The parallel tests mostly wait for a server's or a client's timer, so more of them
	// can run than there are processors. The command line still overrides this.
	if err := flag.Set("test.parallel", "12"); err != nil {
		panic(err)
	}
	servertest.Main(m)
}

func TestConformance(t *testing.T) {
	for _, engine := range []*servertest.Engine{servertest.Redis, servertest.Valkey} {
		t.Run(engine.String(), func(t *testing.T) {
			server := servertest.Shared(t, engine)
			storetest.Run(t, func(t *testing.T) stores.Store { return servertest.Open(t, server.URL(), stores.Options{}) })
		})
	}
}

func TestFaults(t *testing.T) { servertest.RunFaults(t, servertest.Redis) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || errors.Is(err, stores.ErrUnknownOutcome) {
		t.Errorf("got %v, want a certain failure that says %q", err, text)
	}
}

func connect(t *testing.T, url string, lifetime time.Duration) rueidis.Client {
	t.Helper()
	option := rueidis.MustParseURL(url)
	option.ConnLifetime = lifetime
	client, err := rueidis.NewClient(option)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

// admin returns a function that runs a command, given as words, on the server.
func admin(t *testing.T, server *servertest.Server) func(command string) string {
	client := connect(t, server.BaseURL(), 0)
	return func(command string) string {
		t.Helper()
		reply, err := client.Do(t.Context(), client.B().Arbitrary(strings.Fields(command)...).Build()).ToAny()
		must(t, err)
		return fmt.Sprint(reply)
	}
}

func tryOpen(t *testing.T, url string, opts stores.Options) error {
	store, err := stores.Open(t.Context(), url, opts)
	if err != nil {
		return err
	}
	return store.Close()
}

func commit(t *testing.T, store stores.Store, writes ...stores.Write) error {
	return store.Commit(t.Context(), &stores.Batch{Writes: writes})
}

func put(space, key string) stores.Write { return stores.Write{Space: space, Key: []byte(key)} }

func remove(key string) stores.Write {
	return stores.Write{Space: "a", Key: []byte(key), Delete: true}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

func TestServerThatCanLoseWritesNeedsRelaxed(t *testing.T) {
	server := servertest.New(t, servertest.Redis)
	do := admin(t, server)
	for _, c := range []struct{ change, undo, want string }{
		{"CONFIG SET appendfsync everysec", "CONFIG SET appendfsync always", "appendfsync everysec"},
		{"CONFIG SET no-appendfsync-on-rewrite yes", "CONFIG SET no-appendfsync-on-rewrite no", "no-appendfsync-on-rewrite yes"},
		{"CONFIG SET maxmemory-policy volatile-lru", "CONFIG SET maxmemory-policy noeviction", "maxmemory-policy volatile-lru"},
		{"ACL SETUSER default -config", "ACL SETUSER default +config", "CONFIG GET"},
		{"CONFIG SET appendonly no", "CONFIG SET appendonly yes", "appendonly no"},
	} {
		do(c.change)
		err := tryOpen(t, server.URL(), stores.Options{})
		wantError(t, err, c.want)
		wantError(t, err, "durability=relaxed")
		must(t, tryOpen(t, server.URL()+"&durability=relaxed", stores.Options{}))
		must(t, tryOpen(t, server.URL(), stores.Options{ReadOnly: true}))
		do(c.undo)
	}
	do("CONFIG SET maxmemory-policy allkeys-lru")
	wantError(t, tryOpen(t, server.URL()+"&durability=relaxed", stores.Options{}), "maxmemory-policy allkeys-lru")
}

func TestReplicaIsRefusedAndItsPrimaryNeedsRelaxed(t *testing.T) {
	primary := servertest.New(t, servertest.Redis)
	host, port, _ := net.SplitHostPort(primary.Addr)
	replica := servertest.New(t, servertest.Redis, "--replicaof", host, port, "--masterauth", servertest.Password)
	wantError(t, tryOpen(t, replica.URL()+"&durability=relaxed", stores.Options{}), "is a replica")
	do := admin(t, primary)
	eventually(t, "the replica is attached", func() bool { return strings.Contains(do("INFO"), "connected_slaves:1") })
	wantError(t, tryOpen(t, primary.URL(), stores.Options{}), "has replicas")
	must(t, tryOpen(t, primary.URL()+"&durability=relaxed", stores.Options{}))
}

func TestPathSelectsTheDatabase(t *testing.T) {
	server := servertest.Shared(t, servertest.Redis)
	must(t, commit(t, servertest.Open(t, server.BaseURL()+"/3", stores.Options{}), put("a", "k")))
	if info := admin(t, server)("INFO keyspace"); !strings.Contains(info, "db3:keys=3") {
		t.Errorf("got %s, want three keys in database 3", info)
	}
	wantError(t, tryOpen(t, server.BaseURL()+"/three", stores.Options{}), "database's number")
}

func TestRefusedCommitWritesNothing(t *testing.T) {
	server := servertest.New(t, servertest.Redis)
	do := admin(t, server)
	store := servertest.Open(t, server.BaseURL(), stores.Options{})
	must(t, commit(t, store, put("a", "old")))
	for _, c := range []struct{ change, undo, want string }{
		{"SET kvmap:default:order:b text", "DEL kvmap:default:order:b", "kvmap did not write"},
		{"ACL SETUSER default -zadd", "ACL SETUSER default +zadd", "may not run ZADD"},
		{"CONFIG SET maxmemory 1", "PING", "maxmemory"},
	} {
		do(c.change)
		wantError(t, commit(t, store, remove("old"), put("a", "new"), put("b", "new")), c.want)
		do(c.undo)
		if got := do("HKEYS kvmap:default:values:a") + do("SMEMBERS kvmap:default:spaces"); got != "[old][a]" {
			t.Errorf("after %s: the server has %s", c.change, got)
		}
	}
	must(t, commit(t, store, remove("old"))) // on a full server
}

func TestExpiredEntriesAreRemoved(t *testing.T) {
	t.Parallel()
	server := servertest.New(t, servertest.Redis)
	do := admin(t, server)
	store := servertest.Open(t, server.BaseURL(), stores.Options{})
	writes := make([]stores.Write, 5000)
	for i := range writes {
		writes[i] = put([]string{"a", "b"}[i%2], fmt.Sprint(i))
		writes[i].Expires = time.Now().UnixMilli() + 100
	}
	must(t, commit(t, store, writes...))
	must(t, commit(t, store, put("a", "0")))
	eventually(t, "one entry is left", func() bool { return do("DBSIZE") == "4" })
	if got := do("HKEYS kvmap:default:values:a") + do("ZRANGE kvmap:default:order:a 0 -1"); got != "[0][0]" {
		t.Errorf("got %s, want the entry that was made lasting", got)
	}
}

func TestLargestBatchIsReadBackWhole(t *testing.T) {
	store := servertest.Open(t, servertest.Shared(t, servertest.Redis).URL(), stores.Options{})
	n := store.Capabilities().MaxBatchOps
	writes := make([]stores.Write, n)
	keys := make([]stores.Key, n)
	for i := range writes {
		writes[i] = put("a", fmt.Sprintf("%06d", i))
		keys[i] = stores.Key{Space: "a", Bytes: writes[i].Key}
		if i < 300 { // more than a page's bytes
			writes[i].Value = make([]byte, 40_000)
		}
	}
	must(t, commit(t, store, writes...))
	visits := 0
	visit := func(_ int, e stores.Entry) error {
		w := writes[visits%n]
		visits++
		if !bytes.Equal(e.Key, w.Key) || len(e.Value) != len(w.Value) {
			return fmt.Errorf("got %s, want %s", e.Key, w.Key)
		}
		return nil
	}
	must(t, store.Get(t.Context(), keys, visit))
	_, err := store.Scan(t.Context(), []stores.Range{{Space: "a", End: keys[500].Bytes}, {Space: "a", Start: keys[500].Bytes}},
		func(i int, e stores.Entry) (bool, error) { return true, visit(i, e) })
	if err != nil || visits != 2*n {
		t.Errorf("got %d visits and %v, want %d", visits, err, 2*n)
	}
}

func TestForeignValueIsDamage(t *testing.T) {
	server := servertest.Shared(t, servertest.Redis)
	admin(t, server)("HSET kvmap:damaged:values:a k text")
	store := servertest.Open(t, server.BaseURL()+"?namespace=damaged", stores.Options{})
	err := store.Get(t.Context(), []stores.Key{{Space: "a", Bytes: []byte("k")}}, func(int, stores.Entry) error { return nil })
	if !errors.Is(err, stores.ErrCorrupt) {
		t.Errorf("got %v, want ErrCorrupt", err)
	}
}

func TestApplicationsClientCommitsOnceAndStaysOpen(t *testing.T) {
	server := servertest.Shared(t, servertest.Redis)
	proxy := servertest.NewProxy(t, server)
	client := connect(t, proxy.URL(), 100*time.Millisecond)
	store, err := redis.New(t.Context(), client, redis.Config{Namespace: t.Name()})
	must(t, err)
	must(t, commit(t, store, put("a", "first")))

	// The answer is outstanding when the connection's lifetime ends.
	proxy.Drop(servertest.Drop{Marker: []byte("second"), Answered: true, Then: func() { time.Sleep(300 * time.Millisecond) }})
	if err := commit(t, store, put("a", "second")); !errors.Is(err, stores.ErrUnknownOutcome) {
		t.Errorf("got %v, want ErrUnknownOutcome and no second try", err)
	}
	must(t, store.Close())
	must(t, client.Do(t.Context(), client.B().Ping().Build()).Error())
}

func TestOpenNamesEveryWrongSetting(t *testing.T) {
	server := servertest.New(t, servertest.Redis)
	admin(t, server)("CONFIG SET appendonly no appendfsync everysec no-appendfsync-on-rewrite yes maxmemory-policy allkeys-lru")
	err := tryOpen(t, server.URL(), stores.Options{})
	for _, want := range []string{"appendonly no", "appendfsync everysec", "no-appendfsync-on-rewrite yes", "maxmemory-policy allkeys-lru"} {
		wantError(t, err, want)
	}
}

func TestCloseRemovesExpiredEntries(t *testing.T) {
	server := servertest.Shared(t, servertest.Redis)
	store := servertest.Open(t, server.BaseURL()+"?namespace=brief", stores.Options{})
	expired := put("a", "expired")
	expired.Expires = 1000
	must(t, commit(t, store, expired, put("a", "lasting")))
	must(t, store.Close())
	if got := admin(t, server)("HKEYS kvmap:brief:values:a"); got != "[lasting]" {
		t.Errorf("the server has %s, want only the lasting entry", got)
	}
}

func get(store stores.Store, key string) (value string, err error) {
	err = store.Get(context.Background(), []stores.Key{{Space: "a", Bytes: []byte(key)}}, func(_ int, e stores.Entry) error {
		value = string(e.Value)
		return nil
	})
	return value, err
}

func TestHungServerIsSaidNotToAnswer(t *testing.T) {
	proxy := servertest.NewProxy(t, servertest.Shared(t, servertest.Redis))
	option := rueidis.MustParseURL(proxy.URL())
	option.ForceSingleClient = true
	option.Dialer.Timeout = 500 * time.Millisecond
	option.ConnWriteTimeout = 500 * time.Millisecond
	client, err := rueidis.NewClient(option)
	must(t, err)
	defer client.Close()
	store, err := redis.New(t.Context(), client, redis.Config{Namespace: t.Name()})
	must(t, err)
	defer func() { must(t, store.Close()) }()

	proxy.Hang()
	defer proxy.Resume()
	_, getErr := get(store, "k")
	for _, err := range []error{getErr, commit(t, store, put("a", "k"))} {
		if text := fmt.Sprint(err); !strings.Contains(text, "server did not answer") || strings.Contains(text, "context") {
			t.Errorf("got %v, want to hear that the server did not answer", err)
		}
	}
}

func TestConcurrentGetsShareRequests(t *testing.T) {
	server := servertest.New(t, servertest.Redis)
	do := admin(t, server)
	store := servertest.Open(t, server.URL(), stores.Options{})
	const readers, each = 64, 20
	writes := make([]stores.Write, readers)
	for i := range writes {
		writes[i] = put("a", fmt.Sprint(i))
		writes[i].Value = writes[i].Key
		writes[i].Expires = int64(i%2) << 50
	}
	must(t, commit(t, store, writes...))
	var group sync.WaitGroup
	for _, w := range writes {
		group.Go(func() {
			for range each {
				if got, err := get(store, string(w.Key)); got != string(w.Key) || err != nil {
					t.Errorf("got %q and %v, want %q", got, err, w.Key)
				}
			}
		})
	}
	group.Wait()
	if requests := calls(do, "evalsha") + calls(do, "hget"); requests == 0 || requests >= readers*each {
		t.Errorf("%d gets took %d requests, want fewer", readers*each, requests)
	}
}
