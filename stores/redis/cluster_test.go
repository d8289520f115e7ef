package redis_test

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/redis"
	"github.com/kvmap/kvmap/stores/storetest"
)

func onEachEngine(t *testing.T, test func(*testing.T, *servertest.Engine)) {
	t.Parallel()
	for _, engine := range []*servertest.Engine{servertest.Redis, servertest.Valkey} {
		t.Run(engine.String(), func(t *testing.T) {
			t.Parallel()
			test(t, engine)
		})
	}
}

func on(t *testing.T, node *servertest.Node, command string) string {
	t.Helper()
	reply, err := node.Do(strings.Fields(command)...)
	must(t, err)
	return reply
}

func TestClusterConformance(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine *servertest.Engine) {
		c := servertest.SharedCluster(t, engine, 3, 1)
		storetest.Run(t, func(t *testing.T) stores.Store { return servertest.Open(t, c.URL(), stores.Options{}) })
	})
}

func TestClusterNeedsRelaxedToWrite(t *testing.T) {
	t.Parallel()
	c := servertest.SharedCluster(t, servertest.Redis, 3, 1)
	wantError(t, tryOpen(t, c.BaseURL(), stores.Options{}), "durability=relaxed")
	must(t, tryOpen(t, c.BaseURL(), stores.Options{ReadOnly: true}))
}

func TestClusterIsFoundFromAnyNodeThatAnswers(t *testing.T) {
	t.Parallel()
	c := servertest.SharedCluster(t, servertest.Redis, 3, 1)
	url := c.URL()
	first := c.Primaries[0].Addr
	want := fill(t, servertest.Open(t, url, stores.Options{}), numbered(30))
	dead, err := servertest.FreeAddr()
	must(t, err)
	for _, seeds := range []string{c.Primaries[2].Addr, c.Replicas[1].Addr, dead + "," + first} {
		must(t, want.scanned(t, servertest.Open(t, strings.Replace(url, first, seeds, 1), stores.Options{}), 0, nil))
	}
	wantError(t, tryOpen(t, strings.Replace(url, first, dead, 1), stores.Options{}), "connect to Redis at "+dead)

	_, err = redis.New(t.Context(), c.Primaries[0].Client, redis.Config{Relaxed: true})
	wantError(t, err, "use a cluster client")
}

func TestSeveralServersMustBeACluster(t *testing.T) {
	server := servertest.Shared(t, servertest.Redis)
	wantError(t, tryOpen(t, strings.Replace(server.URL(), server.Addr, server.Addr+","+server.Addr, 1), stores.Options{}), "cluster support disabled")
}

func TestClusterSpreadsEntriesAndReclaimsThemWithNoClient(t *testing.T) {
	t.Parallel()
	c := servertest.SharedCluster(t, servertest.Redis, 3, 1)
	store := servertest.Open(t, c.BaseURL()+"?durability=relaxed&namespace=brief", stores.Options{})
	const n = 300
	write := func(lifetime time.Duration) {
		for i := range n {
			w := put("{space}", fmt.Sprint("{tag}", i))
			w.Expires = time.Now().Add(lifetime).UnixMilli()
			must(t, commit(t, store, w))
		}
	}
	write(time.Hour)
	for _, node := range c.Primaries {
		if got := strings.Count(on(t, node, "KEYS kvmap:brief:*"), "kvmap:brief:{}7:{space}:{tag}"); got < n/4 {
			t.Errorf("a shard of three has %d of %d entries", got, n)
		}
	}
	write(100 * time.Millisecond)
	must(t, store.Close())
	for _, node := range c.Nodes() { // unlike KEYS, this shows keys that have expired and are still there
		must(t, node.Await(0, "kvmap:brief:", "EVAL", `local names = {}
			for slot = 0, 16383 do names[#names + 1] = table.concat(redis.call('CLUSTER', 'GETKEYSINSLOT', slot, 1000)) end
			return table.concat(names)`, "0"))
	}
}

func TestClusterCommitsOnceAndRefusesEviction(t *testing.T) {
	t.Parallel()
	c := servertest.NewCluster(t, servertest.Redis, 1, 0)
	node := c.Primaries[0]
	proxy := servertest.NewProxy(t, node.Server)
	_, port, _ := net.SplitHostPort(proxy.Addr)
	on(t, node, "CONFIG SET cluster-announce-port "+port)

	client := connect(t, c.BaseURL(), 100*time.Millisecond)
	borrowed, err := redis.New(t.Context(), client, redis.Config{Relaxed: true})
	must(t, err)
	for _, store := range []stores.Store{borrowed, servertest.Open(t, c.URL(), stores.Options{})} {
		present := []stores.Check{{Kind: stores.Present, Space: "a", Key: []byte("k")}}
		for _, checks := range [][]stores.Check{nil, present} {
			batch := &stores.Batch{Checks: checks, Writes: []stores.Write{put("a", "k")}}
			must(t, store.Commit(t.Context(), batch))
			on(t, node, "CONFIG RESETSTAT")

			// The answer is outstanding when the borrowed connection's lifetime ends.
			batch.Writes[0].Value = []byte("unanswered")
			proxy.Drop(servertest.Drop{Marker: batch.Writes[0].Value, Answered: true, Then: func() { time.Sleep(200 * time.Millisecond) }})
			if err := store.Commit(t.Context(), batch); !errors.Is(err, stores.ErrUnknownOutcome) {
				t.Errorf("got %v, want ErrUnknownOutcome", err)
			}
			if stats := on(t, node, "INFO commandstats"); !strings.Contains(stats, "cmdstat_set:calls=1,") {
				t.Errorf("got %s, want one SET", stats)
			}
			eventually(t, "the store reconnects", func() bool { return commit(t, store, put("a", "k")) == nil })
		}
	}
	must(t, borrowed.Close())
	must(t, client.Do(t.Context(), client.B().Ping().Build()).Error())

	on(t, node, "CONFIG SET maxmemory-policy allkeys-lru")
	wantError(t, tryOpen(t, c.URL(), stores.Options{}), "maxmemory-policy allkeys-lru")
}

// contents is the keys of the space a, each of which has itself as its value.
type contents []string

func numbered(n int) (keys contents) {
	for i := range n {
		keys = append(keys, strconv.Itoa(i))
	}
	return keys
}

// inSlot returns n keys that lie in one slot of the default namespace.
func inSlot(slot, n int) (keys contents) {
	for i := 0; len(keys) < n; i++ {
		key := "s" + strconv.Itoa(i)
		if routed := (rueidis.Completed{}).SetSlot("kvmap:default:{}1:a:" + key); int(routed.Slot()) == slot {
			keys = append(keys, key)
		}
	}
	return keys
}

func fill(t *testing.T, store stores.Store, keys contents) contents {
	t.Helper()
	for _, key := range keys {
		must(t, commit(t, store, stores.Write{Space: "a", Key: []byte(key), Value: []byte(key)}))
	}
	return keys
}

// tally counts the visits of each entry that has the right value.
type tally map[string]int

func (seen tally) visit(_ int, e stores.Entry) error {
	if string(e.Key) != string(e.Value) {
		return fmt.Errorf("%s has the value %q", e.Key, e.Value)
	}
	seen[string(e.Key)]++
	return nil
}

// page goes on with a scan.
func (seen tally) page(t *testing.T, store stores.Store, r *stores.Range) error {
	scanned, err := store.Scan(t.Context(), []stores.Range{*r}, func(i int, e stores.Entry) (bool, error) { return true, seen.visit(i, e) })
	if err == nil {
		r.Resume = scanned[0].Resume
	}
	return err
}

func (want contents) eachOnce(seen tally) error {
	for _, key := range want {
		if seen[key] != 1 {
			return fmt.Errorf("%s was seen %d times", key, seen[key])
		}
	}
	if len(seen) != len(want) {
		return fmt.Errorf("%d entries were seen, want %d", len(seen), len(want))
	}
	return nil
}

// scanned compares a scan in pages, between which it calls pause.
func (want contents) scanned(t *testing.T, store stores.Store, limit int, pause func()) error {
	seen := tally{}
	r := stores.Range{Space: "a", Limit: limit}
	for {
		if err := seen.page(t, store, &r); err != nil {
			return err
		}
		if r.Resume == nil {
			return want.eachOnce(seen)
		}
		if pause != nil {
			pause()
		}
	}
}

func (want contents) fetched(t *testing.T, store stores.Store) error {
	seen := tally{}
	keys := make([]stores.Key, len(want))
	for i, key := range want {
		keys[i] = stores.Key{Space: "a", Bytes: []byte(key)}
	}
	if err := store.Get(t.Context(), keys, seen.visit); err != nil {
		return err
	}
	return want.eachOnce(seen)
}
