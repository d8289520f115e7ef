package mappersuite_test

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/cache"
)

func TestACachedDBSeesItsOwnWrites(t *testing.T) {
	eachStore(t, func(t *testing.T, store stores.Store) {
		ctx := t.Context()
		db := newDB(t, store, mapper.Cache(1<<20, time.Hour))
		c := keyedAs[int](t, db, "notes")
		other := keyedAs[int](t, db, "others")
		ok(t, other.Put(ctx, &named[int]{1, "other"}))
		for i := range 5 {
			name := strconv.Itoa(i)
			ok(t, c.Put(ctx, &named[int]{1, name}))
			wantEqual(t, []string{fetch(t, c, 1).Name, fetch(t, other, 1).Name, fetch(t, c, 1).Name}, []string{name, "other", name})
			ok(t, errorOf(c.Modify(ctx, 1, func(v *named[int]) error { v.Name += "!"; return nil })))
			wantEqual(t, fetch(t, c, 1).Name, name+"!")
			ok(t, c.Delete(ctx, 1))
			wantMissing(t, c, 1)
		}
		wantEqual(t, db.CacheStats().Hits > 0, true)
	})
}

func TestTheCacheServesGetsAndJoinsButNotAbsenceOrTransactions(t *testing.T) {
	db, store := mockedDB(t, mapper.Cache(1<<20, 0))
	people := populate(t, db).With("Homes")
	fetch(t, people, 2)
	store.ResetCalls()
	loaded(t, &fetch(t, people, 2).Addresses)
	wantCalls(t, store, "")
	wantEqual(t, db.CacheStats(), cache.Stats{Hits: 3, Misses: 2})

	wantMissing(t, people, 9)
	wantMissing(t, people, 9)
	wantCalls(t, store, "get people 1; get people 1")
	ok(t, db.View(t.Context(), func(ctx context.Context) error { return errorOf(people.Get(ctx, 2)) }))
	wantEqual(t, store.Calls().Count(mock.Get), 2)
}

func TestTheCacheIsOffUnlessAskedFor(t *testing.T) {
	db, store := mockedDB(t)
	people := populate(t, db)
	store.ResetCalls()
	fetch(t, people, 1)
	fetch(t, people, 1)
	wantCalls(t, store, "get people 1; get people 1")
	wantEqual(t, db.CacheStats(), cache.Stats{})
}

func TestAnotherProcessesWriteIsSeenWithinMaxStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		data := mock.NewStore()
		fails(t, errorOf(mapper.New(ctx, data.Shared(), mapper.Cache(1<<20, 0))), mapper.ErrInvalid, "maxStale")
		mine := keyedAs[int](t, newDB(t, data.Shared(), mapper.Cache(1<<20, time.Minute)), "notes")
		theirs := keyedAs[int](t, newDB(t, data.Shared()), "notes")
		ok(t, theirs.Put(ctx, &named[int]{1, "a"}))
		fetch(t, mine, 1)
		ok(t, theirs.Put(ctx, &named[int]{1, "b"}))
		wantEqual(t, fetch(t, mine, 1).Name, "a")
		time.Sleep(time.Minute)
		wantEqual(t, fetch(t, mine, 1).Name, "b")

		ok(t, theirs.Put(ctx, &named[int]{1, "c"}))
		ok(t, errorOf(mine.Modify(ctx, 1, func(v *named[int]) error { v.Name += "!"; return nil })))
		wantEqual(t, fetch(t, mine, 1).Name, "c!")
	})
}

func TestTheCacheKeepsNothingThatAWriteHasOvertaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, store := mockedDB(t, mapper.Cache(1<<20, 0))
		ctx := t.Context()
		c := keyedAs[int](t, db, "notes")
		ok(t, c.Put(ctx, &named[int]{1, "a"}))
		store.On(mock.Get).DelayAfter(time.Second)
		slow := make(chan error)
		go func() { slow <- errorOf(c.Get(ctx, 1)) }()
		synctest.Wait()
		ok(t, c.Put(ctx, &named[int]{1, "b"}))
		ok(t, <-slow)
		wantEqual(t, fetch(t, c, 1).Name, "b")

		store.On(mock.Commit).FailAfter(nil)
		fails(t, c.Put(ctx, &named[int]{1, "c"}), mapper.ErrUnknownOutcome)
		wantEqual(t, fetch(t, c, 1).Name, "c")
	})
}
