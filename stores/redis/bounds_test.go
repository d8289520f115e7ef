package redis_test

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/redis"
)

// fillLarge writes small values and then large ones, so that the first say nothing of the rest.
func fillLarge(t *testing.T, store stores.Store) (writes []stores.Write) {
	for i := range 48 {
		w := put("a", fmt.Sprintf("%02d", i))
		w.Value = w.Key
		if i >= 16 {
			w.Value = bytes.Repeat(w.Key, 1<<20)
		}
		must(t, commit(t, store, w))
		writes = append(writes, w)
	}
	return writes
}

// readEveryWay gets and scans the entries, and calls verify after each.
func readEveryWay(t *testing.T, store stores.Store, writes []stores.Write, verify func(call string)) {
	visits := 0
	visit := func(_ int, e stores.Entry) error {
		visits++
		i, err := strconv.Atoi(string(e.Key))
		if err != nil || !bytes.Equal(e.Value, writes[i].Value) {
			return fmt.Errorf("key %s has a wrong value of %d bytes", e.Key, len(e.Value))
		}
		return nil
	}
	keys := []stores.Key{{Space: "b", Bytes: []byte("absent")}}
	for _, w := range writes {
		keys = append(keys, stores.Key{Space: w.Space, Bytes: w.Key})
	}
	must(t, store.Get(t.Context(), keys, visit))
	verify("a bulk get")
	_, err := store.Scan(t.Context(), []stores.Range{{Space: "a"}}, func(i int, e stores.Entry) (bool, error) { return true, visit(i, e) })
	must(t, err)
	verify("a scan")
	if visits != 2*len(writes) {
		t.Errorf("got %d visits, want %d", visits, 2*len(writes))
	}
}

func wantRepliesUpTo(t *testing.T, link *relay, limit int64) func(call string) {
	return func(call string) {
		if size := link.longestReply.Swap(0); size > limit {
			t.Errorf("%s had a reply of %d MiB", call, size>>20)
		}
	}
}

func TestRepliesAreBoundedByBytes(t *testing.T) {
	t.Parallel()
	server := servertest.New(t, servertest.Redis, "--appendonly", "no")
	link := relay{target: func() string { return server.Addr }}
	store := servertest.Open(t, strings.Replace(server.URL(), server.Addr, link.start(t), 1)+"&durability=relaxed", stores.Options{})
	readEveryWay(t, store, fillLarge(t, store), wantRepliesUpTo(t, &link, 11<<20))
}

func TestServerReadsSeveralValuesInOneCommand(t *testing.T) {
	t.Parallel()
	server := servertest.New(t, servertest.Redis, "--appendonly", "no")
	store := servertest.Open(t, server.URL()+"&durability=relaxed", stores.Options{})
	var writes []stores.Write
	for i := range 100 {
		w := put("a", fmt.Sprintf("%02d", i))
		w.Value = w.Key
		writes = append(writes, w)
	}
	must(t, commit(t, store, writes...))
	do := admin(t, server)
	do("CONFIG RESETSTAT")
	readEveryWay(t, store, writes, func(call string) {
		if n := calls(do, "hmget") + calls(do, "hget"); n > 20 {
			t.Errorf("%s of 100 values took %d commands", call, n)
		}
		do("CONFIG RESETSTAT")
	})
}

func TestClusterRepliesAreBoundedByBytes(t *testing.T) {
	t.Parallel()
	cluster := servertest.NewCluster(t, servertest.Redis, 1, 0)
	node := cluster.Primaries[0]
	on(t, node, "CONFIG SET appendonly no")
	link := relay{target: func() string { return node.Addr }}
	_, port, _ := strings.Cut(link.start(t), ":")
	on(t, node, "CONFIG SET cluster-announce-port "+port)
	store := servertest.Open(t, cluster.URL(), stores.Options{})
	readEveryWay(t, store, fillLarge(t, store), wantRepliesUpTo(t, &link, 33<<20))
}

// plant stores n entries in the space a, faster than commits would. Every entry but each
// tenth has expired if expired is set.
func plant(t *testing.T, client rueidis.Client, n int, expired bool) {
	t.Helper()
	const script = `for i = 1, ARGV[1] do
		local key, stored = string.format('%07d', i), '\0'
		if ARGV[2] == 'true' and i % 10 > 0 then
			stored = '\255' .. struct.pack('>i8', 1) .. '\254'
			redis.call('ZADD', 'kvmap:default:expiry:a', 1, key)
		end
		redis.call('HSET', 'kvmap:default:values:a', key, stored)
		redis.call('ZADD', 'kvmap:default:order:a', 0, key)
	end
	return 0`
	plant := client.B().Arbitrary("EVAL", script, "0", strconv.Itoa(n), strconv.FormatBool(expired)).Blocking()
	must(t, client.Do(t.Context(), plant).Error())
}

// calls returns how often the server has run a command since CONFIG RESETSTAT.
func calls(do func(string) string, command string) (n int) {
	_, stats, _ := strings.Cut(do("INFO commandstats"), "cmdstat_"+command+":")
	_, _ = fmt.Sscanf(stats, "calls=%d", &n) // a command that never ran has no line
	return n
}

func covered(t *testing.T, store stores.Store, r stores.Range) stores.Check {
	t.Helper()
	r.Stamp = true
	scanned, err := store.Scan(t.Context(), []stores.Range{r}, func(int, stores.Entry) (bool, error) { return true, nil })
	must(t, err)
	return r.Covered(scanned[0])
}

func TestCommitThatChecksTooManyEntriesIsRefusedUnread(t *testing.T) {
	server := servertest.New(t, servertest.Redis, "--appendonly", "no")
	plant(t, connect(t, server.BaseURL(), 0), 130_000, false)
	store := servertest.Open(t, server.BaseURL()+"?durability=relaxed", stores.Options{})
	check := covered(t, store, stores.Range{Space: "a"})
	batch := &stores.Batch{Checks: []stores.Check{check}, Writes: []stores.Write{put("b", "k")}}
	must(t, store.Commit(t.Context(), batch))

	do := admin(t, server)
	do("CONFIG RESETSTAT")
	batch.Checks = append(batch.Checks, check)
	err := store.Commit(t.Context(), batch)
	if !errors.Is(err, stores.ErrTooLarge) {
		t.Errorf("got %v, want ErrTooLarge", err)
	}
	wantError(t, err, "260000 entries")
	if n := calls(do, "zrange") + calls(do, "hset"); n > 0 {
		t.Errorf("the server read or wrote %d times first", n)
	}
}

func TestCommitThatChecksTooManyBytesIsRefused(t *testing.T) {
	store := servertest.Open(t, servertest.Shared(t, servertest.Redis).URL(), stores.Options{})
	large := put("a", "k")
	large.Value = make([]byte, 2<<20)
	must(t, commit(t, store, large))
	for _, check := range []stores.Check{{Kind: stores.Present, Space: "a", Key: large.Key}, covered(t, store, stores.Range{Space: "a"})} {
		var batch stores.Batch
		for range 130 {
			batch.Checks = append(batch.Checks, check)
		}
		if err := store.Commit(t.Context(), &batch); !errors.Is(err, stores.ErrTooLarge) {
			t.Errorf("checks of kind %d: got %v, want ErrTooLarge", check.Kind, err)
		}
	}
}

func TestCountAmongManyExpiredEntriesTakesSeveralRequests(t *testing.T) {
	server := servertest.New(t, servertest.Redis, "--appendonly", "no")
	client := connect(t, server.BaseURL(), 0)
	plant(t, client, 130_000, true)
	store, err := redis.New(t.Context(), client, redis.Config{Options: stores.Options{ReadOnly: true}})
	must(t, err)
	defer func() { must(t, store.Close()) }()
	do := admin(t, server)
	do("CONFIG RESETSTAT")
	if n, err := store.Count(t.Context(), stores.Range{Space: "a"}); n != 13_000 || err != nil {
		t.Errorf("got %d and %v, want 13000", n, err)
	}
	if n := calls(do, "evalsha"); n < 2 {
		t.Errorf("the count took %d requests, want several", n)
	}
	if n, err := store.Count(t.Context(), stores.Range{Space: "a", Start: []byte("0000015"), Limit: 12_500}); n != 12_500 || err != nil {
		t.Errorf("got %d and %v, want the limit", n, err)
	}
}

func TestSweepOfLargeValuesTakesSeveralRequests(t *testing.T) {
	t.Parallel()
	server := servertest.New(t, servertest.Redis, "--appendonly", "no")
	store := servertest.Open(t, server.BaseURL()+"?durability=relaxed", stores.Options{})
	var writes []stores.Write
	for i := range 12 {
		writes = append(writes, stores.Write{Space: "a", Key: []byte{byte(i)}, Value: make([]byte, 2<<20), Expires: 1})
	}
	must(t, commit(t, store, writes...))
	do := admin(t, server)
	eventually(t, "they are removed", func() bool { return do("HLEN kvmap:default:values:a") == "0" })
	if n := calls(do, "hdel"); n < 3 {
		t.Errorf("24 MiB were freed by %d commands, want several", n)
	}
}

func TestManySpacesAreListedAndSweptInPages(t *testing.T) {
	t.Parallel()
	server := servertest.New(t, servertest.Redis, "--appendonly", "no")
	store := servertest.Open(t, server.BaseURL()+"?durability=relaxed", stores.Options{})
	var writes []stores.Write
	for i := range 2500 {
		writes = append(writes, stores.Write{Space: fmt.Sprint("s", i), Key: []byte("k"), Expires: 1})
	}
	must(t, commit(t, store, writes...))
	if spaces, err := store.Spaces(t.Context()); len(spaces) != len(writes) || err != nil {
		t.Errorf("got %d spaces and %v, want %d", len(spaces), err, len(writes))
	}
	do := admin(t, server)
	eventually(t, "only the sets of spaces are left", func() bool { return do("DBSIZE") == "2" })
	if n := calls(do, "smembers"); n > 0 {
		t.Errorf("a set of spaces was read whole %d times", n)
	}
}
