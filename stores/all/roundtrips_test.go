package all_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/mapper"
)

// populate gives each of n users two homes and two accounts.
func (b *bank) populate(t *testing.T, n int64) (keys []int64) {
	for id := int64(1); id <= n; id++ {
		ok(t, b.users.Saving("Homes", "Accounts").Put(t.Context(), &user{
			ID: id, Email: fmt.Sprint(id), City: "Prague",
			Homes: []*home{{}, {}}, Accounts: []*account{{ID: 2 * id}, {ID: 2*id + 1}},
		}))
		keys = append(keys, id)
	}
	return keys
}

func TestRoundTrips(t *testing.T) {
	eachServer(t, func(t *testing.T, engine *servertest.Engine) {
		if engine == servertest.MongoDB {
			t.Skip("a commit takes several requests, which scalesuite counts")
		}
		ctx := t.Context()
		proxy, b := proxied(t, engine)
		keys := b.populate(t, 20)
		made := 0
		fresh := func() string { made++; return fmt.Sprint("new ", made) }
		for _, c := range []struct {
			name string
			want int
			call func() error
		}{
			{"Get", 1, func() error { return errorOf(b.users.Get(ctx, 1)) }},
			{"GetMany", 1, func() error { return errorOf(b.users.GetMany(ctx, keys)) }},
			{"GetMany and a join", 1 + 1, func() error { return errorOf(b.users.With("Homes").GetMany(ctx, keys)) }},
			{"GetMany and a backref", 1 + 2, func() error { return errorOf(b.users.With("Accounts").GetMany(ctx, keys)) }},
			{"an indexed query", 2, func() error { return errorOf(b.users.Where(mapper.Eq("City", "Prague")).List(ctx)) }},
			{"Put", 2, func() error { return b.users.Put(ctx, &user{ID: 1, Email: "1", City: fresh()}) }},
			{"Modify", 2, func() error {
				return errorOf(b.users.Modify(ctx, 2, func(u *user) error { u.City = fresh(); return nil }))
			}},
			{"kv Set", 1, func() error { return b.counters.Set(ctx, "n", 1) }},
			{"kv Get", 1, func() error { return errorOf(b.counters.Get(ctx, "n")) }},
			{"kv CompareAndSwap", 2, func() error { return errorOf(b.counters.CompareAndSwap(ctx, "n", 1, 1)) }},
			{"kv Add", 2, func() error { return errorOf(b.counters.Add(ctx, "n", 1)) }},
			{"kv SetIfAbsent", 1, func() error { return errorOf(b.counters.SetIfAbsent(ctx, fresh(), 1)) }},
			{"kv Touch", 2, func() error { return b.counters.Touch(ctx, "n", time.Hour) }},
			{"kv Delete", 1, func() error { return b.counters.Delete(ctx, "n") }},
			{"TryLock and Unlock", 2 + 2, func() error {
				lock, err := b.locks.TryLock(ctx, "job")
				ok(t, err)
				return lock.Unlock()
			}},
		} {
			if got := proxy.RoundTrips(func() { ok(t, c.call()) }); got != c.want {
				t.Errorf("%s took %d round trips, want %d", c.name, got, c.want)
			}
		}
	})
}
