package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/redis"
)

const clusterRecords, clusterBulk = 3000, 100

// clusterClient has the settings that the driver gives its own.
func clusterClient(b *testing.B, c *servertest.Cluster, wrap func(addr string, conn net.Conn) net.Conn) rueidis.Client {
	option := rueidis.MustParseURL(c.BaseURL())
	option.DisableCache = true
	option.DisableRetry = true
	option.DialCtxFn = func(ctx context.Context, addr string, dialer *net.Dialer, _ *tls.Config) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, "tcp", addr)
		if err != nil {
			return nil, err
		}
		return wrap(addr, conn), nil
	}
	client := must(rueidis.NewClient(option))
	b.Cleanup(client.Close)
	return client
}

// BenchmarkClusterGet reads the same Redis keys through the store and with the raw
// client. The two take turns, so that other load on the machine slows both alike.
func BenchmarkClusterGet(b *testing.B) {
	c := servertest.NewCluster(b, servertest.Redis, 3, 0)
	client := clusterClient(b, c, func(_ string, conn net.Conn) net.Conn { return conn })
	store := servertest.Open(b, c.BaseURL()+"?durability=relaxed", stores.Options{})
	keys := make([]stores.Key, clusterRecords)
	names := make([]string, clusterRecords)
	value := make([]byte, 200)
	for i := range keys {
		keys[i] = stores.Key{Space: "users", Bytes: []byte(strconv.Itoa(i))}
		names[i] = fmt.Sprint("kvmap:default:{}5:users:", i)
		check(b, store.Commit(b.Context(), &stores.Batch{Writes: []stores.Write{{Space: "users", Key: keys[i].Bytes, Value: value}}}))
	}
	// A context that can end costs the store a goroutine for each call.
	for _, in := range []struct {
		name string
		ctx  context.Context
	}{{"background", context.WithoutCancel(b.Context())}, {"cancellable", b.Context()}} {
		for _, n := range []int{1, clusterBulk} {
			b.Run(fmt.Sprintf("%s/keys=%d", in.name, n), func(b *testing.B) {
				takeTurns(b, n,
					func(at int) int { return rawClusterGet(in.ctx, client, names[at:at+n]) },
					func(at int) (found int) {
						check(b, store.Get(in.ctx, keys[at:at+n], func(int, stores.Entry) error { found++; return nil }))
						return found
					})
			})
		}
	}
}

func rawClusterGet(ctx context.Context, client rueidis.Client, names []string) (found int) {
	if len(names) == 1 {
		must(client.Do(ctx, client.B().Get().Key(names[0]).Build()).AsBytes())
		return 1
	}
	gets := make(rueidis.Commands, len(names))
	for i, name := range names {
		gets[i] = client.B().Get().Key(name).Build()
	}
	for _, result := range client.DoMulti(ctx, gets...) {
		must(result.AsBytes())
		found++
	}
	return found
}

// takeTurns reports the median times of two ways to get n records, and their ratio.
func takeTurns(b *testing.B, n int, raw, store func(at int) (found int)) {
	var times [2][]time.Duration
	for round := 0; b.Loop(); round++ {
		for turn := range 2 {
			who := (round + turn) % 2
			start := time.Now()
			if found := [2]func(int) int{raw, store}[who](round / 2 * n % clusterRecords); found != n {
				b.Fatalf("found %d records, want %d", found, n)
			}
			times[who] = append(times[who], time.Since(start))
		}
	}
	var medians [2]float64
	for who, all := range times {
		slices.Sort(all)
		medians[who] = float64(all[len(all)/2])
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(medians[0], "raw-ns")
	b.ReportMetric(medians[1], "store-ns")
	b.ReportMetric(medians[1]/medians[0], "store/raw")
}

// A shopper has two levels of joins: baskets, and their goods.
type shopper struct {
	_          struct{}  `kv:"entity=shoppers"`
	ID         int64     `kv:"key"`
	BasketKeys []int64   `kv:"ref=baskets"`
	Baskets    []*basket `kv:"join=BasketKeys"`
}

type basket struct {
	_        struct{} `kv:"entity=baskets"`
	ID       int64    `kv:"key,auto"`
	GoodKeys []int64  `kv:"ref=goods"`
	Goods    []*good  `kv:"join=GoodKeys"`
}

type good struct {
	_  struct{} `kv:"entity=goods"`
	ID int64    `kv:"key,auto"`
}

// countedConn counts requests: what a client sends before it hears a reply.
type countedConn struct {
	net.Conn
	asking   atomic.Bool
	requests *atomic.Int64
}

func (c *countedConn) Write(p []byte) (int, error) {
	// The client pings an idle connection by itself.
	if !bytes.HasSuffix(p, []byte("PING\r\n")) && !c.asking.Swap(true) {
		c.requests.Add(1)
	}
	return c.Conn.Write(p)
}

func (c *countedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.asking.Store(false)
	return n, err
}

// BenchmarkClusterJoin reads 100 parents with two levels of joins. It reports the
// requests that the busiest shard gets for each level, and how many keys the fullest
// shard has against the mean.
func BenchmarkClusterJoin(b *testing.B) {
	for _, shards := range []int{3, 6} {
		b.Run(fmt.Sprint("shards=", shards), func(b *testing.B) {
			c := servertest.NewCluster(b, servertest.Redis, shards, 0)
			requests := map[string]*atomic.Int64{}
			for _, node := range c.Primaries {
				requests[node.Addr] = new(atomic.Int64)
			}
			read := joinedRead(b, clusterClient(b, c, func(addr string, conn net.Conn) net.Conn {
				return &countedConn{Conn: conn, requests: requests[addr]}
			}))
			read() // connects
			for _, n := range requests {
				n.Store(0)
			}
			for b.Loop() {
				read()
			}
			var most, fullest, total int64
			for _, node := range c.Primaries {
				keys := must(strconv.ParseInt(must(node.Do("DBSIZE")), 10, 64))
				most = max(most, requests[node.Addr].Load())
				fullest = max(fullest, keys)
				total += keys
			}
			const levels = 3 // with that of the parents
			b.ReportMetric(float64(most)/float64(levels*b.N), "requests/shard/level")
			b.ReportMetric(float64(fullest)*float64(shards)/float64(total), "fullest/mean")
		})
	}
}

// joinedRead fills the cluster, and returns a read that checks its result.
func joinedRead(b *testing.B, client rueidis.Client) func() {
	db := must(mapper.New(b.Context(), must(redis.New(b.Context(), client, redis.Config{Relaxed: true}))))
	b.Cleanup(func() { check(b, db.Close()) })
	shoppers := must(mapper.Register[shopper, int64](b.Context(), db))
	var ids []int64
	for id := range int64(clusterRecords / 4) {
		s := &shopper{ID: id + 1, Baskets: []*basket{{Goods: []*good{{}, {}}}}}
		check(b, shoppers.Saving("Baskets.Goods").Put(b.Context(), s))
		ids = append(ids, s.ID)
	}
	return func() {
		for _, s := range must(shoppers.With("Baskets.Goods").GetMany(b.Context(), ids[:clusterBulk])) {
			if len(s.Baskets) != 1 || len(s.Baskets[0].Goods) != 2 {
				b.Fatalf("shopper %d came back without its goods", s.ID)
			}
		}
	}
}
