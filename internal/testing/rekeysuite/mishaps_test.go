package rekeysuite_test

import (
	"bytes"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/migration/rekey"
	"github.com/kvmap/kvmap/internal/format/crypt"
	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

func TestARollbackDoesNotBringBackARetiredKey(t *testing.T) {
	store := mock.NewStore()
	fill(t, register(t, open(t, store, oldKey), encrypt), 5)
	ok(t, open(t, store, newKey, oldKey).Rekey(t.Context()))

	rolledBack := register(t, open(t, store, oldKey, newKey), encrypt)
	ok(t, rolledBack.Insert(t.Context(), &patient{Email: email(9)}))
	want := text(t, rolledBack)
	db := open(t, store, newKey)
	requireIntact(t, db, register(t, db, encrypt), want)

	ok(t, open(t, store, oldKey, newKey).Rekey(t.Context()))
	db = open(t, store, oldKey)
	requireIntact(t, db, register(t, db, encrypt), want)
}

func giveUp(t *testing.T, store stores.Store, lost []byte, keys ...[]byte) error {
	t.Helper()
	db := core.New(store)
	db.UseKeys(must(crypt.NewKeyring(keys...))(t))
	return rekey.GiveUp(t.Context(), db, must(crypt.NewKeyring(lost))(t).IDs()[0])
}

func TestALostKeyTakesOnlyItsOwnRecords(t *testing.T) {
	mistyped := bytes.Repeat([]byte{3}, 32)
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		t.Parallel()
		store := place.Open(t)
		want := fill(t, register(t, open(t, store, oldKey), unique, encrypt), 5)
		fails(t, giveUp(t, store, oldKey, newKey), mapper.ErrSchema, "all its records")
		fails(t, giveUp(t, store, oldKey, oldKey), mapper.ErrInvalid, "not lost")
		stray := &patient{Email: email(9)}
		ok(t, register(t, open(t, store, mistyped, oldKey), unique, encrypt).Insert(t.Context(), stray))

		ok(t, giveUp(t, store, mistyped, oldKey))
		db := open(t, store, oldKey)
		c := register(t, db, unique, encrypt)
		fails(t, db.Rekey(t.Context()), mapper.ErrSchema, "wrong or missing")
		fails(t, c.Put(t.Context(), stray), mapper.ErrSchema, "wrong or missing")
		if problems := must(db.Verify(t.Context()))(t); len(problems) != 1 {
			t.Errorf("Verify found %v, want the stray record", problems)
		}
		must(register(t, open(t, store, mistyped, oldKey), unique, encrypt).Get(t.Context(), stray.ID))(t)

		ok(t, c.Delete(t.Context(), stray.ID))
		ok(t, db.Rekey(t.Context()))
		requireIntact(t, db, c, want)
	})
}

// killConversion fails a conversion under oldKey from its nth commit on.
func killConversion(t *testing.T, store *mock.Store, n int) (killed bool) {
	t.Helper()
	dying := store.Reopen()
	db := open(t, dying, oldKey)
	dying.On(mock.Commit).WithBookkeeping().Nth(n).Always().Fail(errors.New("killed"))
	_, err := mapper.Register[patient, int64](t.Context(), db, unique, encrypt)
	time.Sleep(time.Minute) // its lock runs out
	return err != nil
}

func TestTheOldKeyCanGoOnceRekeySucceedsAfterAKilledConversion(t *testing.T) {
	for n, killed := 1, true; killed; n++ {
		synctest.Test(t, func(t *testing.T) {
			store := mock.NewStore()
			want := fill(t, register(t, open(t, store), unique), 5)
			killed = killConversion(t, store, n)

			both := open(t, store.Reopen(), newKey, oldKey)
			if both.Rekey(t.Context()) != nil {
				register(t, both, unique, encrypt)
				ok(t, both.Rekey(t.Context()))
			}
			db := open(t, store.Reopen(), newKey)
			requireIntact(t, db, register(t, db, unique, encrypt), want)
		})
	}
}

func TestARollbackOrABackupAfterAKilledConversionKeepsTheRecords(t *testing.T) {
	for n, killed := 1, true; killed; n++ {
		synctest.Test(t, func(t *testing.T) {
			store := mock.NewStore()
			want := fill(t, register(t, open(t, store), unique), 5)
			killed = killConversion(t, store, n)

			path := t.TempDir() + "/backup.db"
			if open(t, store.Reopen()).Backup(t.Context(), path) == nil {
				restored := must(mapper.Open(t.Context(), path, mapper.EncryptionKeys(oldKey)))(t)
				defer restored.Close()
				requireIntact(t, restored, register(t, restored, unique, encrypt), want)
			}
			if c, err := mapper.Register[patient, int64](t.Context(), open(t, store.Reopen()), unique); err == nil && text(t, c) != want {
				t.Error("the program without keys reads other records")
			}
			db := open(t, store.Reopen(), oldKey)
			requireIntact(t, db, register(t, db, unique, encrypt), want)
		})
	}
}
