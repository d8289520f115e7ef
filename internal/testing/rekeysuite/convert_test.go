package rekeysuite_test

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

func TestAddingTheTagConvertsRecordsIndexesAndLog(t *testing.T) {
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		t.Parallel()
		store := place.Open(t)
		plain := register(t, open(t, store), unique, changes)
		want := fill(t, plain, 120)
		requireShown(t, store, true)

		if _, err := mapper.Register[patient, int64](t.Context(), open(t, store), unique, changes, encrypt); err == nil {
			t.Fatal("it was registered without keys")
		}
		db := open(t, store, oldKey)
		c := register(t, db, unique, changes, encrypt)
		requireIntact(t, db, c, want)
		fails(t, c.Insert(t.Context(), &patient{Email: email(1)}), mapper.ErrExists, "Email")
		if err := plain.Insert(t.Context(), &patient{Email: email(500)}); err == nil {
			t.Error("a program without keys still writes")
		}
		requireShown(t, store, false)
	})
}

func TestConversionResumesAfterAKillAtEveryCommit(t *testing.T) {
	errKilled := errors.New("killed")
	for n, killed := 1, true; killed; n++ {
		synctest.Test(t, func(t *testing.T) {
			store := mock.NewStore()
			want := fill(t, register(t, open(t, store), unique, changes), 105)

			dying := store.Reopen()
			db := open(t, dying, oldKey)
			dying.On(mock.Commit).WithBookkeeping().Nth(n).Always().Fail(errKilled)
			_, err := mapper.Register[patient, int64](t.Context(), db, unique, changes, encrypt)
			killed = err != nil
			if killed && !errors.Is(err, errKilled) {
				t.Fatal(err)
			}
			time.Sleep(time.Minute) // its lock runs out

			keys := [][][]byte{{oldKey}, {newKey, oldKey}}[n%2]
			db = open(t, store.Reopen(), keys...)
			requireIntact(t, db, register(t, db, unique, changes, encrypt), want)
			requireShown(t, store, false)
		})
	}
}

func TestClearComesAndGoes(t *testing.T) {
	store := mock.NewStore()
	db := open(t, store, oldKey)
	want := fill(t, register(t, db, unique, encrypt), 5)
	requireIntact(t, db, register(t, db, unique, encrypt, mapper.Tag("Email", "clear")), want)
	requireShown(t, store, true)
	requireIntact(t, db, register(t, db, unique, encrypt), want)
	requireShown(t, store, false)
}

func TestConversionKeepsCodecsAndReferences(t *testing.T) {
	type owner struct {
		_    struct{} `kv:"entity=owners"`
		ID   int64    `kv:"key,auto"`
		Name string
	}
	type visit struct {
		_       struct{} `kv:"entity=visits,codec=json"`
		ID      int64    `kv:"key,auto"`
		OwnerID int64    `kv:"ref=owners,ondelete=cascade"`
		Note    string
	}
	store := mock.NewStore()
	db := open(t, store, oldKey)
	owners := must(mapper.Register[owner, int64](t.Context(), db))(t)
	ok(t, owners.Insert(t.Context(), &owner{Name: mark}, &owner{Name: mark}))
	visits := must(mapper.Register[visit, int64](t.Context(), db))(t)
	ok(t, visits.Insert(t.Context(), &visit{OwnerID: 1, Note: mark}, &visit{OwnerID: 2, Note: mark}))

	visits = must(mapper.Register[visit, int64](t.Context(), db, encrypt))(t)
	owners = must(mapper.Register[owner, int64](t.Context(), db, encrypt))(t)
	requireShown(t, store, false)
	ok(t, owners.Delete(t.Context(), 1))
	if left := must(visits.Where().List(t.Context()))(t); len(left) != 1 || left[0].OwnerID != 2 || left[0].Note != mark {
		t.Errorf("the cascade left %+v", left)
	}
}

func TestUnorderedStoreSaysHowToConvert(t *testing.T) {
	store := mock.NewShardedStore()
	want := fill(t, register(t, open(t, store)), 5)
	_, err := mapper.Register[patient, int64](t.Context(), open(t, store, oldKey), encrypt)
	fails(t, err, mapper.ErrUnsupported, "copy it to a file")

	file := mock.NewStore()
	ok(t, migrate.Copy(t.Context(), store, file, migrate.CopyOptions{}))
	register(t, open(t, file, oldKey), encrypt)
	ok(t, migrate.Copy(t.Context(), file, store, migrate.CopyOptions{Overwrite: true}))
	db := open(t, store, oldKey)
	requireIntact(t, db, register(t, db, encrypt), want)
	requireShown(t, store, false)
}

type sealedPatient struct {
	_       struct{} `kv:"entity=patients,encrypt"`
	ID      int64    `kv:"key,auto"`
	Email   string   `kv:"unique"`
	Visits  int
	Version int       `kv:"version"`
	Updated time.Time `kv:"updated"`
	Expires time.Time `kv:"expires"`
}

func step(run func(context.Context, *migrate.Migration) error) []migrate.Step {
	return []migrate.Step{{Name: "only", Run: run}}
}

func TestMigrationsKeepRecordsEncrypted(t *testing.T) {
	store := mock.NewStore()
	db := open(t, store, oldKey)
	want := fill(t, register(t, db, unique, encrypt), 5)
	steps := step(func(ctx context.Context, m *migrate.Migration) error {
		return errors.Join(
			m.RenameField(ctx, "patients", "Email", "Address"),
			m.RenameEntity(ctx, "patients", "people"),
			m.RenameField(ctx, "people", "Address", "Email"),
			m.RenameEntity(ctx, "people", "patients"),
			migrate.Redeclare[sealedPatient](ctx, m),
		)
	})
	if err := migrate.DryRun(t.Context(), open(t, store), steps); err == nil {
		t.Error("a dry run needs no keys")
	}
	ok(t, migrate.DryRun(t.Context(), db, steps))
	ok(t, migrate.Run(t.Context(), db, steps))
	requireIntact(t, db, register(t, db, unique, encrypt), want)
	requireShown(t, store, false)
}

func TestOnlyRedeclareRemovesTheTag(t *testing.T) {
	store := mock.NewStore()
	db := open(t, store, oldKey)
	want := fill(t, register(t, db, unique, encrypt), 5)
	err := migrate.Run(t.Context(), db, step(func(ctx context.Context, m *migrate.Migration) error {
		return migrate.Transform(ctx, m, func(*sealedPatient, *patient) error { return nil })
	}))
	fails(t, err, mapper.ErrInvalid, "Redeclare")
	requireShown(t, store, false)

	ok(t, migrate.Run(t.Context(), db, step(migrateToClear)))
	db = open(t, store)
	requireIntact(t, db, register(t, db), want)
	_, err = mapper.Register[patient, int64](t.Context(), open(t, store, oldKey), encrypt)
	fails(t, err, mapper.ErrSchema, "dropped")
}

func migrateToClear(ctx context.Context, m *migrate.Migration) error {
	return migrate.Redeclare[patient](ctx, m)
}

func TestCopyAndBackupNeedNoKeys(t *testing.T) {
	store := mock.NewStore()
	want := fill(t, register(t, open(t, store, oldKey), unique, encrypt), 5)

	copied := mock.NewStore()
	register(t, open(t, copied), mapper.Tag("Visits", "index")) // so that the copy's index gets another number
	ok(t, migrate.Copy(t.Context(), store, copied, migrate.CopyOptions{}))
	path := filepath.Join(t.TempDir(), "backup.db")
	ok(t, open(t, store).Backup(t.Context(), path))

	for _, to := range []stores.Store{copied, servertest.Open(t, "bolt:"+path, stores.Options{})} {
		requireShown(t, to, false)
		db := open(t, to, oldKey)
		requireIntact(t, db, register(t, db, unique, encrypt), want)
	}
}
