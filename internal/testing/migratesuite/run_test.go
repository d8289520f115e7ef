package migratesuite_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
)

func addTeam(ctx context.Context, m *migrate.Migration) error {
	return m.Once(ctx, "add a team", func(ctx context.Context) error {
		teams, err := mapper.Register[team, int64](ctx, m.DB())
		if err != nil {
			return err
		}
		return teams.Put(ctx, &team{Name: "added"})
	})
}

var steps = []migrate.Step{
	{Name: "split", Run: func(ctx context.Context, m *migrate.Migration) error {
		if err := addTeam(ctx, m); err != nil {
			return err
		}
		return splitHomes(ctx, m)
	}},
	{Name: "drop", Run: func(ctx context.Context, m *migrate.Migration) error { return m.DropEntity(ctx, "sessions") }},
}

func wasMigrated(t *testing.T, db *mapper.DB, users int) {
	t.Helper()
	wasSplit(t, db, users)
	equal(t, len(list(t, register[team, int64](t, db), mapper.Eq("Name", "added"))), 1)
}

func TestProcessesApplyEachStepOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := mock.NewStore()
		db, _ := seed(t, store.Shared(), 20)
		var processes sync.WaitGroup
		for range 4 {
			processes.Go(func() {
				if err := migrate.Run(t.Context(), open(t, store.Shared()), steps); err != nil {
					t.Error(err)
				}
			})
		}
		processes.Wait()
		wasMigrated(t, db, 20)

		store.On(mock.Commit).WithBookkeeping().In("kv-locks").Always().Fail(mock.ErrInjected)
		db = open(t, store)
		ok(t, migrate.Run(t.Context(), db, steps))
		ok(t, migrate.Run(t.Context(), db, steps[:1]))
		fails(t, migrate.Run(t.Context(), db, steps[1:]), mapper.ErrSchema)
		fails(t, migrate.Run(t.Context(), db, append(steps[:2:2], steps[0])), mapper.ErrInvalid)
	})
}

func TestFreshStoreRunsEveryStep(t *testing.T) {
	db := open(t, mock.NewStore())
	ok(t, migrate.Run(t.Context(), db, steps))
	wasMigrated(t, db, 0)
	fails(t, second(mapper.Register[user, int64](t.Context(), db)), mapper.ErrSchema)
}

func TestShardedStoreIsRefusedUntouched(t *testing.T) {
	store := mock.NewShardedStore()
	fails(t, migrate.Run(t.Context(), open(t, store), steps), mapper.ErrUnsupported)
	spaces, err := store.Spaces(t.Context())
	ok(t, err)
	equal(t, len(spaces), 0)
}

func TestDryRunFindsErrorsAndWritesNothing(t *testing.T) {
	store := mock.NewStore()
	db, _ := seed(t, store, 20)
	store.On(mock.Commit).WithBookkeeping().Always().Fail(mock.ErrInjected)
	var last migrate.Progress
	ok(t, migrate.DryRun(t.Context(), db, steps[:1], migrate.OnProgress(func(p migrate.Progress) { last = p })))
	equal(t, last, migrate.Progress{Step: "split", Entity: "homes", Phase: "moving", Done: 40, Total: 40})
	twins := migrate.Step{Name: "twins", Run: transform(func(_, next *member) error { next.Email = ""; return nil })}
	fails(t, migrate.DryRun(t.Context(), db, []migrate.Step{steps[0], twins}), mapper.ErrExists)
}

func TestDryRunCannotWriteToARealStore(t *testing.T) {
	store := mock.NewStore()
	db, users := seed(t, store, 1)
	throughAnother := register[user, int64](t, open(t, store.Reopen()))
	for name, write := range map[string]func(context.Context) error{
		"the step's ctx": func(ctx context.Context) error { return users.Delete(ctx, 1) },
		"another ctx":    func(context.Context) error { return users.Delete(t.Context(), 1) },
		"another DB":     func(ctx context.Context) error { return throughAnother.Delete(ctx, 1) },
	} {
		fails(t, migrate.DryRun(t.Context(), db, []migrate.Step{{Name: name, Run: func(ctx context.Context, m *migrate.Migration) error {
			return m.Once(ctx, "delete", write)
		}}}), mapper.ErrInvalid)
		equal(t, len(list(t, users)), 1)
	}
	ok(t, users.Delete(t.Context(), 1))
}

func TestHalfDoneStepShowsAndMustBeginAsItDid(t *testing.T) {
	ctx := t.Context()
	store := mock.NewStore()
	failure := errors.New("no")
	db, _ := seed(t, store, 2)
	fails(t, migrate.Run(ctx, db, []migrate.Step{{Name: "split", Run: func(ctx context.Context, m *migrate.Migration) error {
		return errors.Join(addTeam(ctx, m), failure)
	}}}), failure)
	status, err := migrate.Status(ctx, db, steps)
	ok(t, err)
	equal(t, status, []migrate.StepStatus{{Name: "split", Started: true}, {Name: "drop"}})
	fails(t, migrate.Copy(ctx, store, mock.NewStore(), migrate.CopyOptions{}), mapper.ErrSchema)
	fails(t, migrate.Run(ctx, db, steps[1:]), mapper.ErrSchema)
	fails(t, migrate.Run(ctx, db, []migrate.Step{{Name: "split", Run: splitHomes}}), mapper.ErrInvalid)
	ok(t, migrate.Run(ctx, db, steps))
	wasMigrated(t, db, 2)
}

// rightOrRefused checks what a program that knows only user can see and do.
func rightOrRefused(t *testing.T, users *mapper.Collection[user, int64], n int) {
	t.Helper()
	ctx := t.Context()
	check := func(got, want int, err error) {
		t.Helper()
		if !errors.Is(err, mapper.ErrSchema) {
			ok(t, err)
			equal(t, got, want)
		}
	}
	found, err := users.Where(mapper.Contains("Homes.Street", "shared")).List(ctx)
	check(len(found), n, err)
	count, err := users.Where().Count(ctx)
	check(count, n, err)
	check(0, 0, second(users.Get(ctx, 1)))
}

func TestCrashAtAnyCommitIsFinishedByTheNextRun(t *testing.T) {
	const n = 105 // more than the first batch
	for nth, crashed := 1, true; crashed; nth++ {
		synctest.Test(t, func(t *testing.T) {
			store := mock.NewStore()
			_, users := seed(t, store.Shared(), n)
			dying := store.Shared()
			dying.On(mock.Commit, mock.DropSpace).WithBookkeeping().Nth(nth).Always().Fail(mock.ErrInjected)
			err := migrate.Run(t.Context(), open(t, dying), steps)
			crashed = err != nil
			if crashed {
				fails(t, err, mock.ErrInjected)
			}
			rightOrRefused(t, users, n)
			db := open(t, store.Shared())
			ok(t, migrate.Run(t.Context(), db, steps))
			rightOrRefused(t, users, n)
			wasMigrated(t, db, n)
			equal(t, crashed || nth > 20, true)
		})
	}
}

func TestMigrationStoppedOnAServerIsFinished(t *testing.T) {
	t.Parallel()
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		if place.Kind != "postgres" {
			t.Skip("internal/testing/reliability/crash covers files, and one server is enough")
		}
		db, _ := seed(t, place.Open(t), 250)
		for _, phase := range []string{"converting", "moving"} {
			ctx, stop := context.WithCancel(t.Context())
			fails(t, migrate.Run(ctx, open(t, place.Open(t)), steps, migrate.OnProgress(func(p migrate.Progress) {
				if p.Phase == phase {
					stop()
				}
			})), context.Canceled)
			stop()
		}
		fails(t, second(register[member, int64](t, db).Get(t.Context(), 250)), mapper.ErrSchema)
		ok(t, migrate.Run(t.Context(), db, steps))
		wasMigrated(t, db, 250)
	})
}

func TestCommitWithUnknownOutcomeIsNotBuiltOn(t *testing.T) {
	stubborn := []migrate.Step{{Name: "split", Run: func(ctx context.Context, m *migrate.Migration) error {
		if splitHomes(ctx, m) == nil {
			return nil
		}
		return splitHomes(ctx, m)
	}}}
	for nth, err := 1, mapper.ErrUnknownOutcome; err != nil; nth++ {
		store := mock.NewStore()
		db, _ := seed(t, store, 3)
		fault := store.On(mock.Commit).WithBookkeeping().In("$journal").Nth(nth).FailAfter(mapper.ErrUnknownOutcome)
		err = migrate.Run(t.Context(), db, stubborn)
		fault.Remove()
		ok(t, migrate.Run(t.Context(), db, stubborn))
		wasSplit(t, db, 3)
		equal(t, err != nil || nth > 10, true)
	}
}

func TestOtherProgramsGetRightResultsOrErrSchema(t *testing.T) {
	for name, handle := range map[string]func(*mock.Store) *mock.Store{"shared": (*mock.Store).Shared, "owned": (*mock.Store).Reopen} {
		for change, run := range map[string]stepFunc{
			"split": splitHomes,
			"drop":  func(ctx context.Context, m *migrate.Migration) error { return m.DropEntity(ctx, "users") },
			"drop index": func(ctx context.Context, m *migrate.Migration) error {
				return m.DropIndex(ctx, "users", "Homes.Street")
			},
		} {
			t.Run(name+" "+change, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					store := mock.NewStore()
					_, busy := seed(t, handle(store), 300)
					idle := register[user, int64](t, open(t, handle(store)))
					idleWriter := register[user, int64](t, open(t, handle(store)))
					ok(t, migrate.Run(t.Context(), open(t, handle(store)), []migrate.Step{{Name: "s", Run: run}}, migrate.OnProgress(func(migrate.Progress) {
						rightOrRefused(t, busy, 300)
						fails(t, busy.Put(t.Context(), &user{}), mapper.ErrSchema)
					})))
					fails(t, second(idle.Where(mapper.Contains("Homes.Street", "shared")).Count(t.Context())), mapper.ErrSchema)
					fails(t, idleWriter.Put(t.Context(), &user{}), mapper.ErrSchema)
				})
			})
		}
	}
}

func TestLoopAndJoinNoticeAMigration(t *testing.T) {
	type linked struct {
		_     struct{} `kv:"entity=links"`
		ID    int      `kv:"key"`
		Token string   `kv:"ref=sessions"`
		To    *session `kv:"join=Token"`
	}
	ctx := t.Context()
	store := mock.NewStore()
	db, users := seed(t, store, 300)
	links := register[linked, int](t, open(t, store.Reopen()))
	ok(t, links.Put(ctx, &linked{ID: 1, Token: "s"}))
	var last error
	for u, err := range users.Where().All(ctx) {
		last = err
		if err == nil && u.ID == 1 {
			ok(t, migrate.Run(ctx, db, steps))
		}
	}
	fails(t, last, mapper.ErrSchema)
	fails(t, second(links.With("To").Get(ctx, 1)), mapper.ErrSchema)
}

func TestProgramThatStillFitsCarriesOn(t *testing.T) {
	type bare struct {
		_  struct{} `kv:"entity=teams,codec=json"`
		ID int64    `kv:"key,auto"`
	}
	type numbered struct {
		_    struct{} `kv:"entity=teams,codec=json"`
		ID   int64    `kv:"key,auto"`
		Name int
	}
	ctx := t.Context()
	store := mock.NewStore()
	db, _ := seed(t, store, 1)
	teams := register[bare, int64](t, open(t, store.Reopen()))
	ok(t, add(t, db, transform(func(old *team, next *numbered) error { next.Name = len(old.Name); return nil })))
	fails(t, second(teams.Get(ctx, 1)), mapper.ErrSchema)
	equal(t, list(t, teams), []*bare{{ID: 1}})
	ok(t, teams.Put(ctx, &bare{ID: 1}))
	equal(t, list(t, register[numbered, int64](t, db)), []*numbered{{ID: 1, Name: 4}})
}

func TestReadsRenewTheirEntryWithoutARoundTrip(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := mock.NewStore().Shared()
		_, users := seed(t, store, 3)
		store.ResetCalls()
		time.Sleep(time.Hour)
		ok(t, second(users.Get(t.Context(), 1)))
		time.Sleep(time.Hour)
		list(t, users)
		equal(t, len(store.AllCalls()), 2)
	})
}

func TestMigratorThatLostItsLockCommitsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := mock.NewStore()
		db, _ := seed(t, store.Shared(), 150)
		paused := store.Shared()
		var pause sync.Once
		// The step ignores the end of its ctx, as a process that is paused would.
		deaf := []migrate.Step{{Name: "split", Run: func(ctx context.Context, m *migrate.Migration) error {
			return steps[0].Run(context.WithoutCancel(ctx), m)
		}}}
		err := migrate.Run(t.Context(), open(t, paused), deaf, migrate.OnProgress(func(p migrate.Progress) {
			if p.Phase == "moving" {
				pause.Do(func() {
					paused.On(mock.Commit).In("kv-locks").Always().Fail(mock.ErrInjected)
					ok(t, migrate.Run(t.Context(), db, steps))
				})
			}
		}))
		fails(t, err, mapper.ErrConflict)
		wasMigrated(t, db, 150)
	})
}
