package mapper_test

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (l *eventLog) count(op string) (n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.events {
		if e.Op == op {
			n++
		}
	}
	return n
}

func TestObserverSeesCheckpoints(t *testing.T) {
	var log eventLog
	_, pets := observedPets(t, filepath.Join(t.TempDir(), "db"), 1, mapper.Observe(&log))
	name := strings.Repeat("x", 16<<10)
	for id := 0; log.count("/checkpoint") == 0; id++ {
		if id == 10000 {
			t.Fatal("no checkpoint")
		}
		noError(t, pets.Put(t.Context(), &observedPet{ID: id + 1, Name: name}))
	}
	if e := log.last(t, "/checkpoint"); !e.Background || e.Store != "bolt" || e.Returned == 0 || e.Err != nil {
		t.Errorf("%+v", e)
	}
}

func TestObserverSeesTheCallsOfAMapAndItsCacheHits(t *testing.T) {
	ctx := t.Context()
	var log eventLog
	db, err := mapper.New(ctx, mock.NewStore(), mapper.Observe(&log), mapper.Cache(1<<20, 0))
	noError(t, err)
	defer db.Close()
	colors, err := kv.Open[string](ctx, db, "colors")
	noError(t, err)
	noError(t, colors.Set(ctx, "sky", "blue"))
	if e := log.last(t, "/put"); e.Entity != "kv.colors" || e.Returned != 1 {
		t.Errorf("%+v", e)
	}
	for range 2 {
		_, err = colors.Get(ctx, "sky")
		noError(t, err)
	}
	if e := log.last(t, "/get"); e.Entity != "kv.colors" || e.CacheHits != 1 || e.CacheMisses != 0 || e.Scanned != 1 {
		t.Errorf("%+v", e)
	}
}

func TestFailedRenewalIsToldOnceAndWithoutTheLocksName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log eventLog
		var lines strings.Builder
		store := mock.NewStore()
		db, err := mapper.New(t.Context(), store, mapper.Observe(&log), mapper.Logger(slog.New(slog.NewTextHandler(&lines, nil))))
		noError(t, err)
		defer db.Close()
		locks, err := kv.OpenLocks(t.Context(), db, kv.Lease(time.Minute))
		noError(t, err)
		lock, err := locks.TryLock(t.Context(), "secret")
		noError(t, err)
		fault := store.On(mock.Commit).WithBookkeeping().Always().Fail(mapper.ErrUnavailable)
		time.Sleep(30 * time.Second)
		fault.Remove()
		noError(t, lock.Unlock())
		if e := log.last(t, "/renew"); !e.Background || e.ErrKind != "unavailable" || log.count("/renew") != 1 || fault.Struck() < 2 {
			t.Errorf("%d failures gave %+v", fault.Struck(), log.events)
		}
		if got := lines.String(); !strings.Contains(got, "could not be renewed") || strings.Contains(got, "secret") {
			t.Error(got)
		}
	})
}

func TestWatcherTellsOnceThatItCannotReadTheCatalog(t *testing.T) {
	type note struct {
		_  struct{} `kv:"entity=notes,changes=1h"`
		ID int      `kv:"key"`
	}
	synctest.Test(t, func(t *testing.T) {
		var log eventLog
		store := mock.NewStore().Shared()
		db, err := mapper.New(t.Context(), store, mapper.Observe(&log), mapper.Logger(slog.New(slog.DiscardHandler)))
		noError(t, err)
		defer db.Close()
		notes, err := mapper.Register[note, int](t.Context(), db)
		noError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		time.AfterFunc(time.Second, func() { store.On(mock.Get).WithBookkeeping().Always().Fail(mock.ErrInjected) })
		for _, err = range notes.Watch(ctx, "") {
			if err != nil {
				break
			}
		}
		if e := log.last(t, "/watch"); !errors.Is(e.Err, mock.ErrInjected) || e.Entity != "notes" || log.count("/watch") != 1 {
			t.Errorf("Watch ended with %v, after %+v", err, log.events)
		}
	})
}

func TestFullScanAcrossRelations(t *testing.T) {
	type visit struct {
		_     struct{}     `kv:"entity=visits"`
		ID    int          `kv:"key"`
		PetID int          `kv:"ref=pets,index"`
		Pet   *observedPet `kv:"join=PetID"`
	}
	ctx := t.Context()
	var log eventLog
	db, _ := observedPets(t, "mem:", 50, mapper.Observe(&log))
	visits, err := mapper.Register[visit, int](ctx, db)
	noError(t, err)
	for id := range 200 {
		noError(t, visits.Put(ctx, &visit{ID: id + 1, PetID: id%50 + 1}))
	}
	for name, test := range map[string]struct {
		cond mapper.Cond
		full bool
	}{
		"indexes on both sides":   {mapper.Eq("Pet.Age", 3), false},
		"no index on the related": {mapper.Eq("Pet.Name", "secret3"), true},
		"no index on its own":     {mapper.Not(mapper.Eq("Pet.Age", 3)), true},
	} {
		_, err = visits.Where(test.cond).List(ctx)
		noError(t, err)
		_, err = mapper.Select[struct{ ID int }](ctx, visits.Where(test.cond))
		noError(t, err)
		for _, op := range []string{"/list", "/select"} {
			if e := log.last(t, op); e.FullScan != test.full || !strings.Contains(e.Plan, "semi-join") || strings.Contains(e.Plan, "secret") {
				t.Errorf("%s: %+v", name, e)
			}
		}
	}
}
