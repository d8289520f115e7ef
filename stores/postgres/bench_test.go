package postgres_test

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/kvmap/kvmap/stores"
)

// BenchmarkGet alternates the store with plain pgx on the same table and pool,
// and reports the ratio of their times.
func BenchmarkGet(b *testing.B) {
	const rows = 100_000
	pool := newPool(b, "")
	ctx := b.Context()
	store := borrow(b, pool, "bench")
	must(b, store.Commit(ctx, put("users", 0, rows)))
	execute(b, pool, "VACUUM ANALYZE kvmap_bench.users")
	raw := func(keys [][]byte) error {
		var key, value []byte
		if len(keys) == 1 {
			return pool.QueryRow(ctx, "SELECT value FROM kvmap_bench.users WHERE key = $1", keys[0]).Scan(&value)
		}
		found, _ := pool.Query(ctx, "SELECT key, value FROM kvmap_bench.users WHERE key = ANY ($1)", keys)
		_, err := pgx.ForEachRow(found, []any{&key, &value}, func() error { return nil })
		return err
	}
	for _, n := range []int{1, 3, 100} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 2))
			ours := make([]stores.Key, n)
			theirs := make([][]byte, n)
			var inStore, inPgx time.Duration
			for b.Loop() {
				for i := range n {
					ours[i], theirs[i] = stores.Key{Space: "users", Bytes: key(random.IntN(rows))}, key(random.IntN(rows))
				}
				began := time.Now()
				must(b, store.Get(ctx, ours, ignore))
				between := time.Now()
				must(b, raw(theirs))
				inStore += between.Sub(began)
				inPgx += time.Since(between)
			}
			b.ReportMetric(float64(inStore.Nanoseconds())/float64(b.N), "ns/op")
			b.ReportMetric(float64(inStore)/float64(inPgx), "x-pgx")
		})
	}
}

func BenchmarkInsert(b *testing.B) {
	store := open(b, server(b).URL())
	must(b, store.Commit(b.Context(), put("$catalog", 0, 1)))
	var next atomic.Int64
	for _, c := range []struct{ records, writersPerCore int }{{1, 0}, {1, 32}, {1000, 0}} {
		commit := func() {
			end := int(next.Add(int64(c.records)))
			if err := store.Commit(b.Context(), insert(end-c.records, end)); err != nil {
				b.Error(err)
			}
		}
		b.Run(fmt.Sprintf("%+v", c), func(b *testing.B) {
			if c.writersPerCore == 0 {
				for b.Loop() {
					commit()
				}
				return
			}
			b.SetParallelism(c.writersPerCore)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					commit()
				}
			})
		})
	}
}
