package mappersuite_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

type pass struct {
	_       struct{}  `kv:"entity=passes"`
	ID      int       `kv:"key"`
	Token   string    `kv:"unique"`
	Version int       `kv:"version"`
	Until   time.Time `kv:"expires"`
}

func TestARecordCarriesItsExpiryIntoTheStore(t *testing.T) {
	eachAtomicStore(t, func(t *testing.T, store stores.Store) {
		ctx := t.Context()
		db := newDB(t, store)
		passes := register[pass, int](t, db)
		soon := time.Now().Add(time.Hour).Truncate(time.Second)
		distant := time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)
		ok(t, passes.Put(ctx,
			&pass{ID: 1, Token: "a", Until: soon.Add(time.Nanosecond)}, &pass{ID: 2, Token: "b"}, &pass{ID: 3, Token: "c", Until: distant},
			&pass{ID: 4, Token: "d", Until: time.Now().Add(-time.Minute)}, &pass{ID: 5, Token: "e", Until: time.Unix(0, 0)}, &pass{ID: 6, Token: "f", Until: time.Unix(-1e9, 0)}))
		ok(t, errorOf(passes.Modify(ctx, 1, func(p *pass) error { p.Token = "aa"; return nil })))
		for _, space := range []string{"passes", "passes$1"} {
			var expiries []int64
			for _, e := range storedEntries(t, store, space) {
				expiries = append(expiries, e.Expires)
			}
			wantEqual(t, expiries, []int64{soon.UnixMilli() + 1, 0, distant.UnixMilli()})
		}
		wantMissing(t, passes, 4)
		ok(t, passes.Insert(ctx, &pass{ID: 4, Token: "e"}))
		wantSound(t, db)
	})
}

func TestAnExpiredRecordIsGoneWithItsIndexEntries(t *testing.T) {
	for name, opts := range map[string][]mapper.Option{"plain": nil, "cached": {mapper.Cache(1<<20, 0)}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				db, store := mockedDB(t, opts...)
				ctx := t.Context()
				passes := register[pass, int](t, db)
				p := &pass{ID: 1, Token: "a", Until: time.Now().Add(time.Minute)}
				ok(t, passes.Put(ctx, p))
				time.Sleep(time.Minute - time.Nanosecond)
				fetch(t, passes, 1)
				time.Sleep(time.Nanosecond)
				wantMissing(t, passes, 1)
				wantCount(t, passes, 0)
				wantCount(t, passes, 0, mapper.Eq("Token", "a"))
				wantEqual(t, storedEntries(t, store, "passes$1"), nil)
				fails(t, errorOf(passes.Modify(ctx, 1, func(*pass) error { return nil })), mapper.ErrNotFound)
				fails(t, passes.Put(ctx, p), mapper.ErrConflict)
				ok(t, passes.Insert(ctx, &pass{ID: 2, Token: "a"}, &pass{ID: 1, Token: "b"}))
			})
		})
	}
}

func TestAnExpiryCanBeMovedOrLifted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, _ := mockedDB(t)
		passes := register[pass, int](t, db)
		until := time.Now().Add(time.Minute)
		moved := &pass{ID: 1, Token: "a", Until: until}
		lifted := &pass{ID: 2, Token: "b", Until: until}
		ok(t, passes.Put(t.Context(), moved, lifted))
		moved.Until = until.Add(time.Hour)
		lifted.Until = time.Time{}
		ok(t, passes.Put(t.Context(), moved, lifted))
		time.Sleep(time.Hour)
		wantCount(t, passes, 2, mapper.In("Token", "a", "b"))
		time.Sleep(time.Hour)
		wantCount(t, passes, 1, mapper.In("Token", "a", "b"))
		fetch(t, passes, 2)
	})
}

func TestAJoinLeavesOutWhatHasExpired(t *testing.T) {
	type gate struct {
		_      struct{} `kv:"entity=gates"`
		ID     int      `kv:"key"`
		Keys   []int    `kv:"ref=passes"`
		Passes []*pass  `kv:"join=Keys"`
	}
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		gates := register[gate, int](t, db).With("Passes").Saving("Passes")
		ok(t, gates.Put(t.Context(), &gate{ID: 1, Passes: []*pass{{ID: 1, Token: "a", Until: time.Unix(1, 0)}, {ID: 2}}}))
		wantEqual(t, fetch(t, gates, 1), &gate{ID: 1, Keys: []int{1, 2}, Passes: []*pass{{ID: 2, Version: 1}}})
	})
}
