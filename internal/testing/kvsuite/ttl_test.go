package kvsuite_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func TestEntryIsGoneWhenItsTimeIsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		m := open[int](t, newDB(t, mock.NewStore(), mapper.Cache(1<<20, 0)), "m")
		ok(t, m.Set(ctx, "k", 1, kv.TTL(time.Minute)))
		time.Sleep(time.Minute - time.Millisecond)
		gives(m.TimeLeft(ctx, "k"))(t, time.Millisecond)
		gives(m.SetIfAbsent(ctx, "k", 2))(t, false)

		time.Sleep(time.Millisecond)
		fails(t, errorOf(m.Get(ctx, "k")), kv.ErrNotFound, "")
		fails(t, errorOf(m.TimeLeft(ctx, "k")), kv.ErrNotFound, "")
		fails(t, m.Touch(ctx, "k", time.Hour), kv.ErrNotFound, "")
		gives(m.CompareAndSwap(ctx, "k", 1, 2))(t, false)
		gives(keysOf(t, m, ""), nil)(t, nil)
		gives(m.SetIfAbsent(ctx, "k", 2, kv.TTL(time.Hour)))(t, true)
		gives(m.TimeLeft(ctx, "k"))(t, time.Hour)
	})
}

func TestEachWriteKeepsOrReplacesTheExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		c := must(kv.OpenCounters(ctx, newDB(t, mock.NewStore()), "m"))(t)
		const kept = 40 * time.Second
		for name, step := range map[string]struct {
			write func() error
			left  time.Duration
		}{
			"Set":                {func() error { return c.Set(ctx, "k", 1) }, kv.Forever},
			"the zero Option":    {func() error { return c.Set(ctx, "k", 1, kv.Option{}) }, kv.Forever},
			"Touch":              {func() error { return c.Touch(ctx, "k", time.Second) }, time.Second},
			"Touch for ever":     {func() error { return c.Touch(ctx, "k", kv.Forever) }, kv.Forever},
			"Add":                {func() error { return errorOf(c.Add(ctx, "k", 0, kv.TTL(time.Hour))) }, kept},
			"a swap":             {func() error { return errorOf(c.CompareAndSwap(ctx, "k", 1, 1)) }, kept},
			"a swap with a TTL":  {func() error { return errorOf(c.CompareAndSwap(ctx, "k", 1, 1, kv.TTL(time.Hour))) }, time.Hour},
			"a swap that misses": {func() error { return errorOf(c.CompareAndSwap(ctx, "k", 2, 3, kv.TTL(time.Hour))) }, kept},
		} {
			gives(c.Add(ctx, "k", 1, kv.TTL(time.Minute)))(t, 1)
			time.Sleep(time.Minute - kept)
			ok(t, step.write())
			if left := must(c.TimeLeft(ctx, "k"))(t); left != step.left {
				t.Errorf("%s: %v is left, want %v", name, left, step.left)
			}
			fails(t, c.Touch(ctx, "k", 0), mapper.ErrInvalid, "TTL")
			gives(c.Get(ctx, "k"))(t, 1)
			ok(t, c.Delete(ctx, "k"))
		}
	})
}

func TestEveryStoreExpiresEntries(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		m := open[int](t, db, "m")
		ok(t, m.Set(ctx, "long", 1, kv.TTL(kv.Forever-1)))
		ok(t, m.Set(ctx, "short", 1, kv.TTL(time.Hour)))
		ok(t, m.Touch(ctx, "short", 20*time.Millisecond))
		time.Sleep(25 * time.Millisecond)
		fails(t, errorOf(m.Get(ctx, "short")), kv.ErrNotFound, "")
		gives(keysOf(t, m, ""), nil)(t, []string{"long"})
		gives(m.SetIfAbsent(ctx, "short", 2))(t, true)
	})
}
