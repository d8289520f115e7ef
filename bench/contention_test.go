package main

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/mapper"
)

type ownedItem struct {
	_      struct{} `kv:"entity=items"`
	ID     int64    `kv:"key,auto"`
	UserID int64    `kv:"index"`
}

// BenchmarkAfterAConflict has 32 goroutines each count one user's items and
// insert one. The rate should be the same with and without a conflict among them.
func BenchmarkAfterAConflict(b *testing.B) {
	b.Run("none", func(b *testing.B) { countAndInsert(b, false) })
	b.Run("one", func(b *testing.B) { countAndInsert(b, true) })
}

func countAndInsert(b *testing.B, conflict bool) {
	db := openDB(b)
	items := must(mapper.Register[ownedItem, int64](ctx, db))
	// add calls between after its count, in its first run.
	add := func(user int64, between func() error) error {
		first := sync.OnceValue(between)
		return db.Update(ctx, func(ctx context.Context) error {
			must(items.Where(mapper.Eq("UserID", user)).Count(ctx))
			if err := first(); err != nil {
				return err
			}
			return items.Insert(ctx, &ownedItem{UserID: user})
		})
	}
	var users atomic.Int64
	var workers sync.WaitGroup
	b.ResetTimer()
	for range 32 {
		workers.Go(func() {
			for user := users.Add(1); user <= int64(b.N); user = users.Add(1) {
				between := func() error { return nil }
				if conflict && user == 64 {
					between = func() error { return items.Insert(ctx, &ownedItem{UserID: user}) }
				}
				if err := add(user, between); err != nil {
					b.Error(err)
				}
			}
		})
	}
	workers.Wait()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "commits/s")
}

// BenchmarkSlowModifyBesideAnotherProcess times a Modify of 20 ms on PostgreSQL, while
// a second DB changes the same record 80 times a second.
func BenchmarkSlowModifyBesideAnotherProcess(b *testing.B) {
	url := servertest.New(b, servertest.Postgres).URL()
	open := func() *mapper.Collection[ownedItem, int64] {
		db := must(mapper.Open(ctx, url))
		b.Cleanup(func() { check(b, db.Close()) })
		return must(mapper.Register[ownedItem, int64](ctx, db))
	}
	slow := open()
	fast := open()
	check(b, slow.Put(ctx, &ownedItem{ID: 1}))
	raise := func(items *mapper.Collection[ownedItem, int64], pause time.Duration) error {
		_, err := items.Modify(ctx, 1, func(item *ownedItem) error {
			time.Sleep(pause)
			item.UserID++
			return nil
		})
		return err
	}
	var done atomic.Bool
	var writer sync.WaitGroup
	defer writer.Wait()
	defer done.Store(true)
	writer.Go(func() {
		for tick := time.Tick(time.Second / 80); !done.Load(); <-tick {
			if err := raise(fast, 0); err != nil {
				b.Error(err)
			}
		}
	})
	for b.Loop() {
		check(b, raise(slow, 20*time.Millisecond))
	}
}
