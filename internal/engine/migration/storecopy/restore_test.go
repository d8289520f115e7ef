package storecopy_test

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/migration/storecopy"
	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

func restore(ctx context.Context, from, to stores.Store) error {
	r := storecopy.Restore{Copy: between(from, to)}
	r.Overwrite = true
	return r.Run(ctx)
}

func isRestoring(t *testing.T, store stores.Store) bool {
	t.Helper()
	restoring, err := storecopy.IsRestoring(t.Context(), core.New(store))
	want(t, err, nil)
	return restoring
}

func spacesOf(t *testing.T, store stores.Store) []string {
	t.Helper()
	names, err := store.Spaces(t.Context())
	want(t, err, nil)
	slices.Sort(names)
	return names
}

func TestAFailedRestoreLeavesTheStoreAsItWasOrVisiblyUnfinished(t *testing.T) {
	from := seeded(t, "a", "b")
	for _, lasting := range []bool{false, true} {
		untouched := 0
		for n := 1; ; n++ {
			to := seeded(t, "x", "y", "z")
			rule := to.On(mock.Commit, mock.DropSpace).WithBookkeeping().Nth(n)
			if lasting { // as after a kill
				rule = rule.Always()
			}
			fault := rule.Fail(nil)
			err := restore(t.Context(), from, to)
			if fault.Struck() == 0 {
				want(t, err, nil)
				break
			}
			want(t, err, mock.ErrInjected)
			fault.Remove()
			if !isRestoring(t, to) {
				untouched++
				wantTeams(t, to, "x", "y", "z")
			}
			want(t, restore(t.Context(), from, to), nil)
			wantTeams(t, to, "a", "b")
			if got := spacesOf(t, to); len(got) != len(spacesOf(t, from)) {
				t.Fatalf("after a failure at call %d, the spaces are %q", n, got)
			}
		}
		if !lasting && untouched < 5 {
			t.Fatalf("only %d failures left the store as it was", untouched)
		}
	}
}

// cramped is a store that refuses long values.
type cramped struct{ stores.Store }

func (s cramped) Commit(ctx context.Context, b *stores.Batch) error {
	if slices.ContainsFunc(b.Writes, func(w stores.Write) bool { return len(w.Value) > 5000 }) {
		return mapper.ErrTooLarge
	}
	return s.Store.Commit(ctx, b)
}

func TestAStoreThatCannotTakeTheBackupStaysWhole(t *testing.T) {
	to := seeded(t, "x")
	before := spacesOf(t, to)
	want(t, restore(t.Context(), seeded(t, "a", strings.Repeat("b", 9000)), cramped{to}), mapper.ErrTooLarge)
	wantTeams(t, to, "x")
	if got := spacesOf(t, to); !slices.Equal(got, before) {
		t.Fatalf("got the spaces %q, want %q", got, before)
	}
	want(t, storecopy.Restore{Copy: between(seeded(t, "a"), to)}.Run(t.Context()), mapper.ErrExists)
	want(t, restore(t.Context(), to, to), mapper.ErrInvalid)
	want(t, restore(t.Context(), to, mock.NewShardedStore()), mapper.ErrUnsupported)
	wantTeams(t, to, "x")
}

func TestRestoreIntoAnUnorderedStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		from := mock.NewStore()
		to := mock.NewShardedStore()
		want(t, teamsOf(t, from).Put(t.Context(), &team{Name: "a"}), nil)
		want(t, teamsOf(t, to).Put(t.Context(), &team{Name: "x"}, &team{Name: "y"}), nil)
		want(t, restore(t.Context(), from, to), nil)
		wantTeams(t, to, "a")
	})
}

func TestARunningProgramSeesTheRestoreAndItsWatchEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		register := func(store stores.Store) *mapper.Collection[team, int64] {
			db, err := mapper.New(ctx, store, mapper.Cache(1<<20, time.Hour))
			want(t, err, nil)
			t.Cleanup(func() { want(t, db.Close(), nil) })
			teams, err := mapper.Register[team, int64](ctx, db, mapper.Tag("_", "changes"))
			want(t, err, nil)
			return teams
		}
		from := mock.NewStore()
		to := mock.NewStore().Shared()
		want(t, register(from).Put(ctx, &team{Name: "a"}, &team{Name: "b"}, &team{Name: "c"}), nil)
		teams := register(to)
		want(t, teams.Put(ctx, &team{Name: "x"}), nil)
		_, err := teams.Get(ctx, 1)
		want(t, err, nil)
		cursor, err := teams.Position(ctx)
		want(t, err, nil)
		ended := make(chan error, 1)
		go func() {
			for _, err := range teams.Watch(ctx, cursor) {
				ended <- err
				return
			}
		}()
		synctest.Wait()

		want(t, restore(ctx, from, to), nil)
		want(t, <-ended, mapper.ErrTooOld)
		first, err := teams.Get(ctx, 1)
		if errors.Is(err, mapper.ErrSchema) { // the watcher has seen the entity closed
			first, err = teams.Get(ctx, 1)
		}
		if err != nil || first.Name != "a" {
			t.Fatalf("the program reads %v, %v", first, err)
		}
		// The program's block of auto keys has those of b and c.
		want(t, teams.Put(ctx, &team{Name: "d"}), nil)
		wantTeams(t, to, "a", "b", "c", "d")
	})
}

func TestRestoreKeepsLocksAndLowersNoToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		take := func(store stores.Store, name string, times int) (token int64) {
			locks, err := kv.OpenLocks(ctx, open(t, store))
			want(t, err, nil)
			for range times {
				lock, err := locks.TryLock(ctx, name)
				want(t, err, nil)
				token = lock.Token()
				want(t, lock.Unlock(), nil)
			}
			return token
		}
		from := seeded(t, "a")
		to := seeded(t, "x").Shared()
		take(from, "later in the store", 1)
		take(to, "later in the store", 5)
		take(from, "later in the backup", 5)
		take(to, "later in the backup", 1)
		locks, err := kv.OpenLocks(ctx, open(t, to))
		want(t, err, nil)
		held, err := locks.Lock(ctx, "held")
		want(t, err, nil)

		want(t, restore(ctx, from, to), nil)
		want(t, held.Unlock(), nil)
		for _, name := range []string{"later in the store", "later in the backup"} {
			if token := take(to, name, 1); token != 6 {
				t.Errorf("%s: the next token is %d, want 6", name, token)
			}
		}
	})
}

func TestRestoreRefusesToRunUnderALiveMigration(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		to := seeded(t, "x").Shared()
		step := migrate.Step{Name: "slow", Run: func(context.Context, *migrate.Migration) error {
			return restore(t.Context(), seeded(t, "a"), to)
		}}
		want(t, migrate.Run(t.Context(), open(t, to), []migrate.Step{step}), mapper.ErrConflict)
		wantTeams(t, to, "x")
	})
}

// during returns a restore that calls fn once, as a phase begins.
func during(phase string, from, to stores.Store, fn func()) storecopy.Restore {
	once := sync.OnceFunc(fn)
	r := storecopy.Restore{Copy: between(from, to)}
	r.Overwrite = true
	r.Report = func(current, _ string, _, _ int) {
		if current == phase {
			once()
		}
	}
	return r
}

func TestALiveRestoreKeepsOutOtherRestoresAndMigrations(t *testing.T) {
	for _, phase := range []string{"trying", "copying"} {
		synctest.Test(t, func(t *testing.T) {
			ctx := t.Context()
			to := seeded(t, "x").Shared()
			steps := []migrate.Step{{Name: "next", Run: func(context.Context, *migrate.Migration) error { return nil }}}
			reached := false
			first := during(phase, seeded(t, "a"), to, func() {
				reached = true
				want(t, restore(ctx, seeded(t, "b"), to), mapper.ErrConflict)
				want(t, storecopy.AbandonRestore(ctx, core.New(to)), mapper.ErrConflict)
				want(t, migrate.Run(ctx, open(t, to), steps), mapper.ErrSchema)
			})
			want(t, first.Run(ctx), nil)
			if !reached || isRestoring(t, to) {
				t.Fatalf("the restore had no phase %q, or is unfinished", phase)
			}
			wantTeams(t, to, "a")
			want(t, migrate.Run(ctx, open(t, to), steps), nil)
		})
	}
}

func TestARestoreThatWasTakenForDeadStops(t *testing.T) {
	for _, phase := range []string{"trying", "copying"} {
		to := seeded(t, "x") // not shared, so no claim is renewed
		stalled := during(phase, seeded(t, "a", "b"), to, func() {
			want(t, restore(t.Context(), seeded(t, "c"), to), nil)
		})
		want(t, stalled.Run(t.Context()), mapper.ErrConflict)
		wantTeams(t, to, "c")
	}
}

func TestABackupDuringTheTrialHasNothingOfTheRestore(t *testing.T) {
	ctx := t.Context()
	to := seeded(t, "x")
	path := filepath.Join(t.TempDir(), "backup.db")
	r := during("trying", seeded(t, "a"), to, func() { want(t, open(t, to).Backup(ctx, path), nil) })
	want(t, r.Run(ctx), nil)
	file, err := stores.Open(ctx, path, stores.Options{})
	want(t, err, nil)
	defer file.Close()
	if isRestoring(t, file) {
		t.Fatal("the backup has an unfinished restore")
	}
	wantTeams(t, file, "x")
}
