package migratesuite_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

func dropField(entity, field string) stepFunc {
	return func(ctx context.Context, m *migrate.Migration) error { return m.DropField(ctx, entity, field) }
}

func notApplied(t *testing.T, db *mapper.DB) {
	t.Helper()
	status, err := migrate.Status(t.Context(), db, []migrate.Step{{Name: "step 1", Run: addTeam}})
	ok(t, err)
	equal(t, status, []migrate.StepStatus{{Name: "step 1"}})
}

func TestMisspeltNameIsNotRecordedAsDone(t *testing.T) {
	type misnamed struct {
		_  struct{} `kv:"entity=team"`
		ID int64    `kv:"key"`
	}
	for meant, run := range map[string]stepFunc{
		"users":     dropField("user", "City"),
		"City":      dropField("users", "city"),
		"Homes":     dropField("users", "Home.Zip"),
		"Homes.Zip": dropField("users", "Zip"),
		"teams":     transform[misnamed, misnamed](nil),
		"Email": func(ctx context.Context, m *migrate.Migration) error {
			return m.RenameField(ctx, "users", "Emial", "Mail")
		},
		"Homes.Street": func(ctx context.Context, m *migrate.Migration) error { return m.DropIndex(ctx, "users", "Homes.Stret") },
		"sessions":     func(ctx context.Context, m *migrate.Migration) error { return m.RenameEntity(ctx, "sesions", "logins") },
	} {
		t.Run(meant, func(t *testing.T) {
			db, _ := seed(t, mock.NewStore(), 1)
			err := add(t, db, run)
			fails(t, err, mapper.ErrInvalid)
			equal(t, strings.Contains(err.Error(), "did you mean "+meant+"?"), true)
			notApplied(t, db)
			ok(t, add(t, db, func(ctx context.Context, m *migrate.Migration) error { return run(ctx, m.IfPresent()) }))
		})
	}
}

func TestWhollyWrongNameIsNotRecordedAsDone(t *testing.T) {
	type client struct {
		_  struct{} `kv:"entity=clients"`
		ID int64    `kv:"key"`
	}
	db, _ := seed(t, mock.NewStore(), 1)
	for _, run := range []stepFunc{
		dropField("clients", "City"), dropField("users", "Fax"), dropField("users", ""), transform[client, client](nil),
		func(ctx context.Context, m *migrate.Migration) error {
			return m.RenameField(ctx, "users", "Address", "Email")
		},
		func(ctx context.Context, m *migrate.Migration) error { return m.DropIndex(ctx, "users", "Version") },
		func(ctx context.Context, m *migrate.Migration) error { return m.DropEntity(ctx, "clients") },
		func(ctx context.Context, m *migrate.Migration) error { return m.RenameEntity(ctx, "clients", "people") },
	} {
		fails(t, add(t, db, run), mapper.ErrInvalid)
		notApplied(t, db)
	}
}

func TestStoreIsNewUntilAProgramCanUseIt(t *testing.T) {
	failure := errors.New("no")
	first := migrate.Step{Name: "step 1", Run: addTeam}
	broken := []migrate.Step{first, {Name: "step 2", Run: func(context.Context, *migrate.Migration) error { return failure }}}
	db := open(t, mock.NewStore())
	fails(t, migrate.Run(t.Context(), db, broken), failure)
	ok(t, add(t, db, dropField("teams", "Fax")))
	fails(t, add(t, db, dropField("teams", "Fax")), mapper.ErrInvalid)

	db = open(t, mock.NewStore())
	fails(t, migrate.Run(t.Context(), db, broken), failure)
	ok(t, migrate.Run(t.Context(), db, broken[:1]))
	fails(t, add(t, db, dropField("teams", "Fax")), mapper.ErrInvalid)
}

func TestCallPutAheadOfAFinishedOneIsNotTakenForIt(t *testing.T) {
	type indexed struct {
		_    struct{} `kv:"entity=teams,codec=json"`
		ID   int64    `kv:"key,auto"`
		Name string   `kv:"index"`
	}
	failure := errors.New("no")
	inTurn := func(calls ...stepFunc) stepFunc {
		return func(ctx context.Context, m *migrate.Migration) (err error) {
			for _, call := range calls {
				err = errors.Join(err, call(ctx, m))
			}
			return err
		}
	}
	for name, c := range map[string]struct{ finished, added stepFunc }{
		"Once": {addTeam, func(ctx context.Context, m *migrate.Migration) error {
			return m.Once(ctx, "another", func(context.Context) error { return nil })
		}},
		"Transform": {transform[team, team](nil), transform[indexed, indexed](nil)},
	} {
		t.Run(name, func(t *testing.T) {
			db, _ := seed(t, mock.NewStore(), 0)
			fails(t, add(t, db, inTurn(c.finished, func(context.Context, *migrate.Migration) error { return failure })), failure)
			fails(t, add(t, db, inTurn(c.added, c.finished)), mapper.ErrInvalid)
			fails(t, add(t, db, inTurn(c.finished, c.finished)), mapper.ErrInvalid)
			ok(t, add(t, db, inTurn(c.finished, c.added)))
		})
	}
}

func TestNamesOfASkippedReleaseAreNoError(t *testing.T) {
	db, users := seed(t, mock.NewStore(), 1)
	want := list(t, users)
	ok(t, add(t, db, func(ctx context.Context, m *migrate.Migration) error {
		m = m.IfPresent()
		return errors.Join(m.DropField(ctx, "users", "Fax"), m.DropField(ctx, "users", "Email2"), m.DropEntity(ctx, "seams"),
			m.DropIndex(ctx, "users", "Version"), m.RenameField(ctx, "users", "Citty", "City"), m.RenameEntity(ctx, "user", "users"))
	}))
	equal(t, list(t, users), want)
}

func TestFailedHelperEndsTheStep(t *testing.T) {
	failure := errors.New("no")
	db, users := seed(t, mock.NewStore(), 2)
	want := list(t, users)
	failing := transform(func(_, _ *user) error { return failure })
	fails(t, add(t, db, func(ctx context.Context, m *migrate.Migration) error {
		_ = failing(ctx, m)
		return nil
	}), failure)
	fails(t, add(t, db, func(ctx context.Context, m *migrate.Migration) error {
		return errors.Join(failing(ctx, m), m.DropField(ctx, "users", "City"))
	}), failure)
	notApplied(t, db)
	equal(t, list(t, users), want)
}

func TestHelperThatFoundNothingCanBeCorrected(t *testing.T) {
	db, _ := seed(t, mock.NewStore(), 2)
	step := func(field string) stepFunc {
		return func(ctx context.Context, m *migrate.Migration) error {
			return errors.Join(m.IfPresent().DropField(ctx, "users", field), m.RenameField(ctx, "users", "Email", "City"))
		}
	}
	fails(t, add(t, db, step("Town")), mapper.ErrExists)
	notApplied(t, db)
	ok(t, add(t, db, step("City")))
}

func TestHelperThatFoundNothingIsNotRepeatedAfterAChange(t *testing.T) {
	type named struct {
		_     struct{} `kv:"entity=teams,codec=json"`
		ID    int64    `kv:"key,auto"`
		Title string
	}
	db, _ := seed(t, mock.NewStore(), 0)
	failure := errors.New("no")
	step := func(ctx context.Context, m *migrate.Migration) error {
		return errors.Join(m.IfPresent().DropField(ctx, "teams", "Title"), m.RenameField(ctx, "teams", "Name", "Title"), failure)
	}
	fails(t, add(t, db, step), failure)
	failure = nil
	ok(t, add(t, db, step))
	equal(t, list(t, register[named, int64](t, db)), []*named{{ID: 1, Title: "core"}})
}

func TestHelperInsideAHelperIsRefused(t *testing.T) {
	db, users := seed(t, mock.NewStore(), 1)
	err := add(t, db, func(ctx context.Context, m *migrate.Migration) error {
		return m.Once(ctx, "nest", func(context.Context) error {
			return migrate.Transform(ctx, m, func(_, next *user) error { next.City += "!"; return nil })
		})
	})
	equal(t, list(t, users)[0].City, "c1")
	fails(t, err, mapper.ErrInvalid)
}

func TestEarlierProgramReopensWhatAnInterruptedStepClosed(t *testing.T) {
	db, users := seed(t, mock.NewStore(), 150)
	want := list(t, users)
	ctx, stop := context.WithCancel(t.Context())
	fails(t, migrate.Run(ctx, db, []migrate.Step{{Name: "split", Run: splitHomes}}, migrate.OnProgress(func(migrate.Progress) { stop() })), context.Canceled)
	ok(t, migrate.Run(t.Context(), db, nil))
	equal(t, list(t, users), want)
	ok(t, users.Delete(t.Context(), 150))
	ok(t, add(t, db, splitHomes))
	wasSplit(t, db, 149)
}

// beforeClearing makes a call ahead of the commit that deletes the teams.
type beforeClearing struct {
	stores.Store
	call func()
}

func (s *beforeClearing) Commit(ctx context.Context, b *stores.Batch) error {
	if slices.ContainsFunc(b.Writes, func(w stores.Write) bool { return w.Space == "teams" && w.Delete }) {
		s.call()
	}
	return s.Store.Commit(ctx, b)
}

func TestCacheForgetsMigratedRecords(t *testing.T) {
	type titled struct {
		_     struct{} `kv:"entity=teams,codec=json"`
		ID    int64    `kv:"key,auto"`
		Title string
	}
	for name, readsMeanwhile := range map[string]bool{"idle": false, "busy": true} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			store := mock.NewStore()
			seed(t, store, 0)
			cached, err := mapper.New(ctx, store.Reopen(), mapper.Cache(1<<20, time.Hour))
			ok(t, err)
			defer func() { ok(t, cached.Close()) }()
			teams := register[team, int64](t, cached)
			ok(t, second(teams.Get(ctx, 1)))
			// This read comes after the new entry is installed, and before the old records go.
			meanwhile := func() { fails(t, second(register[titled, int64](t, cached).Get(ctx, 1)), mapper.ErrSchema) }
			if !readsMeanwhile {
				meanwhile = func() {}
			}
			ok(t, add(t, open(t, &beforeClearing{Store: store, call: meanwhile}), func(ctx context.Context, m *migrate.Migration) error {
				return m.RenameField(ctx, "teams", "Name", "Title")
			}))
			got, err := register[titled, int64](t, cached).Get(ctx, 1)
			ok(t, err)
			equal(t, got, &titled{ID: 1, Title: "core"})
		})
	}
}
