package migratesuite_test

import (
	"context"
	"testing"

	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

func TestCopyKeepsEverythingThereAndBack(t *testing.T) {
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		t.Parallel()
		ctx := t.Context()
		from := mock.NewStore()
		via := place.Open(t)
		to := mock.NewStore()
		_, users := seed(t, from, 150)
		ok(t, users.Delete(ctx, 150))
		ok(t, migrate.Copy(ctx, from, via, migrate.CopyOptions{}))
		ok(t, migrate.Copy(ctx, via, to, migrate.CopyOptions{}))

		db := open(t, to)
		copied := register[user, int64](t, db)
		equal(t, list(t, copied, mapper.Eq("City", "c1")), list(t, users, mapper.Eq("City", "c1")))
		fails(t, copied.Put(ctx, &user{Email: "u7"}), mapper.ErrExists)
		fails(t, register[team, int64](t, db).Delete(ctx, 1), mapper.ErrReferenced)
		fresh := &user{Email: "new"}
		ok(t, copied.Put(ctx, fresh))
		equal(t, fresh.ID > 150, true)
		equal(t, len(list(t, register[session, string](t, db))), 1)
		sound(t, db)
	})
}

func TestCopyToAShardedStore(t *testing.T) {
	teststores.Sharded(t, func(t *testing.T, place *teststores.Place) {
		ctx := t.Context()
		from := mock.NewStore()
		to := place.Open(t)
		seed(t, from, 3)
		fails(t, migrate.Copy(ctx, from, to, migrate.CopyOptions{}), mapper.ErrUnsupported)
		ok(t, migrate.Copy(ctx, from, to, migrate.CopyOptions{Entities: []string{"sessions", "teams"}}))
		teams := register[team, int64](t, open(t, to))
		ok(t, teams.Put(ctx, &team{ID: 1, Name: "changed"}))
		ok(t, migrate.Copy(ctx, to, from, migrate.CopyOptions{Overwrite: true}))
		equal(t, list(t, register[team, int64](t, open(t, from))), []*team{{ID: 1, Name: "changed"}})
	})
}

func TestCopyRefusesBeforeItChangesAnything(t *testing.T) {
	ctx := t.Context()
	from := mock.NewStore()
	to := mock.NewStore()
	_, source := seed(t, from, 3)
	fails(t, migrate.Copy(ctx, from, to, migrate.CopyOptions{Entities: []string{"user"}}), mapper.ErrInvalid)
	fails(t, migrate.Copy(ctx, from, to, migrate.CopyOptions{Entities: []string{"users"}}), mapper.ErrInvalid)
	fails(t, migrate.Copy(ctx, from, from.Reopen(), migrate.CopyOptions{Overwrite: true}), mapper.ErrInvalid)
	ok(t, source.Put(ctx, &user{Email: "still open"}))

	db, users := seed(t, to, 9)
	fails(t, migrate.Copy(ctx, from, to, migrate.CopyOptions{}), mapper.ErrExists)
	equal(t, len(list(t, users)), 9)
	ok(t, migrate.Copy(ctx, from, to, migrate.CopyOptions{Overwrite: true}))
	fails(t, second(users.Where(mapper.Eq("City", "c1")).List(ctx)), mapper.ErrSchema)
	equal(t, list(t, users), list(t, source))
	sound(t, db)
}

func TestUnfinishedCopyIsClosedUntilItIsRunAgain(t *testing.T) {
	from := mock.NewStore()
	to := mock.NewStore()
	_, source := seed(t, from, 150)
	ctx, stop := context.WithCancel(t.Context())
	fails(t, migrate.Copy(ctx, from, to, migrate.CopyOptions{Progress: func(p migrate.Progress) {
		if p.Entity == "users" && p.Done == p.Total {
			stop()
		}
	}}), context.Canceled)
	users := register[user, int64](t, open(t, to))
	fails(t, second(users.Get(t.Context(), 150)), mapper.ErrSchema)
	fails(t, users.Put(t.Context(), &user{}), mapper.ErrSchema)

	ok(t, migrate.Copy(t.Context(), from, to, migrate.CopyOptions{}))
	ok(t, users.Delete(t.Context(), 150))
	equal(t, list(t, users), list(t, source)[:149])
}

func TestCopyOfSomeEntitiesTakesTheAppliedStepsToAnUnusedStore(t *testing.T) {
	ctx := t.Context()
	from := mock.NewStore()
	unused := mock.NewStore()
	used := mock.NewStore()
	db, _ := seed(t, from, 1)
	steps := []migrate.Step{{Name: "first", Run: func(context.Context, *migrate.Migration) error { return nil }}}
	ok(t, migrate.Run(ctx, db, steps))
	ok(t, register[session, string](t, open(t, used)).Put(ctx, &session{Token: "other"}))

	stopped, stop := context.WithCancel(ctx)
	fails(t, migrate.Copy(stopped, from, unused, migrate.CopyOptions{Entities: []string{"teams"}, Progress: func(migrate.Progress) { stop() }}), context.Canceled)
	ok(t, migrate.Copy(ctx, from, unused, migrate.CopyOptions{Entities: []string{"teams"}}))
	status, err := migrate.Status(ctx, open(t, unused), steps)
	ok(t, err)
	equal(t, status[0].Applied.IsZero(), false)
	fails(t, migrate.Copy(ctx, from, used, migrate.CopyOptions{Entities: []string{"teams"}}), mapper.ErrSchema)
}

// withoutSnapshots hides a store's optional methods, so that a copy sees later writes to it.
type withoutSnapshots struct{ stores.Store }

func TestCopyFindsARecordThatLeftTheSource(t *testing.T) {
	ctx := t.Context()
	from := mock.NewStore()
	_, users := seed(t, from, 3)
	fails(t, migrate.Copy(ctx, withoutSnapshots{from}, mock.NewStore(), migrate.CopyOptions{Progress: func(p migrate.Progress) {
		if p.Phase == "verifying" && p.Entity == "sessions" {
			ok(t, users.Delete(ctx, 3))
		}
	}}), mapper.ErrConflict)
}

func TestCopyFindsAChangedSourceAndABrokenReference(t *testing.T) {
	ctx := t.Context()
	from := mock.NewStore()
	_, users := seed(t, from, 3)
	fails(t, migrate.Copy(ctx, withoutSnapshots{from}, mock.NewStore(), migrate.CopyOptions{Progress: func(p migrate.Progress) {
		if p.Phase == "verifying" && p.Entity == "sessions" {
			ok(t, users.Put(ctx, &user{Email: "late"}))
		}
	}}), mapper.ErrConflict)

	ok(t, from.Commit(ctx, &stores.Batch{Writes: []stores.Write{{Space: "teams", Key: tuple.AppendInt(nil, 1), Delete: true}}}))
	fails(t, migrate.Copy(ctx, from, mock.NewStore(), migrate.CopyOptions{}), mapper.ErrCorrupt)
}
