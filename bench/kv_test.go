package main

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
)

func kvKey(i int) string { return fmt.Sprintf("key%06d", i) }

// fillMap gives a map n keys, each with the value 0.
func fillMap(b *testing.B, db *mapper.DB, n int) *kv.Counters {
	m := must(kv.OpenCounters(ctx, db, "numbers"))
	check(b, db.Update(ctx, func(ctx context.Context) error {
		for i := range n {
			check(b, m.Set(ctx, kvKey(i), 0))
		}
		return nil
	}))
	return m
}

func BenchmarkKV(b *testing.B) {
	atSizes(b, func(g *blog) {
		m := fillMap(g.B, g.db, g.n)
		random := newGenerator(9, 0)
		anyKey := func() string { return kvKey(random.IntN(g.n)) }
		keys := make([]string, bulkKeys)
		for i := range keys {
			keys[i] = kvKey(i * g.n / bulkKeys)
		}
		succeeds := func(done bool, err error) {
			if !must(done, err) {
				panic("nothing was written")
			}
		}
		g.each("Open", 1, func() { must(kv.Open[int64](ctx, g.db, "numbers")) })
		g.each("Get", 1, func() { must(m.Get(ctx, anyKey())) })
		g.each("GetMany", bulkKeys, func() { g.expect(len(must(m.GetMany(ctx, keys))), bulkKeys) })
		g.each("TimeLeft", 1, func() { must(m.TimeLeft(ctx, anyKey())) })
		g.each("List", g.n, func() { g.expect(drain(m.List(ctx, "")), g.n) })
		g.each("ListPrefix", 10, func() { g.expect(drain(m.List(ctx, "key00012")), 10) })
		g.each("Set", 1, func() { check(g.B, m.Set(ctx, anyKey(), 1)) })
		g.each("SetWithTTL", 1, func() { check(g.B, m.Set(ctx, anyKey(), 1, kv.TTL(time.Hour))) })
		g.each("Touch", 1, func() { check(g.B, m.Touch(ctx, anyKey(), time.Hour)) })
		g.each("Add", 1, func() { must(m.Add(ctx, anyKey(), 1)) })
		g.each("Add64OneKey", writers, func() {
			check(g.B, together(func(int) error {
				_, err := m.Add(ctx, keys[0], 1)
				return err
			}))
		})

		set := func() { check(g.B, m.Set(ctx, "one", 0)) }
		remove := func() { check(g.B, m.Delete(ctx, "one")) }
		g.between("CompareAndSwap", 1, set, func() { succeeds(m.CompareAndSwap(ctx, "one", 0, 1)) })
		g.between("SetIfAbsent", 1, remove, func() { succeeds(m.SetIfAbsent(ctx, "one", 0)) })
		g.between("Delete", 1, set, remove)

		locks := must(kv.OpenLocks(ctx, g.db))
		g.each("TryLock", 1, func() { check(g.B, must(locks.TryLock(ctx, anyKey())).Unlock()) })
		lockAndRun := func(int) error {
			return must(locks.Lock(ctx, "one")).Run(ctx, func(context.Context) error { return nil })
		}
		g.each("Lock", 1, func() { check(g.B, lockAndRun(0)) })
		g.each("Lock64OneName", writers, func() { check(g.B, together(lockAndRun)) })
	})
}
