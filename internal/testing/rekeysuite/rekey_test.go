package rekeysuite_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func TestRekeyChangesNothingButTheKey(t *testing.T) {
	teststores.All(t, func(t *testing.T, place *teststores.Place) {
		t.Parallel()
		store := place.Open(t)
		want := fill(t, register(t, open(t, store, oldKey), encrypt), 120)
		if err := open(t, store, newKey).Rekey(t.Context()); err == nil {
			t.Fatal("Rekey succeeded without the old key")
		}
		ok(t, open(t, store, newKey, oldKey).Rekey(t.Context()))

		db := open(t, store, newKey)
		requireIntact(t, db, register(t, db, encrypt), want)
		if _, err := mapper.Register[patient, int64](t.Context(), open(t, store, oldKey), encrypt); err == nil {
			t.Error("the old key is still taken")
		}
	})
}

func TestRekeyLosesNoWrite(t *testing.T) {
	teststores.All(t, func(t *testing.T, place *teststores.Place) {
		t.Parallel()
		store := place.Open(t)
		writer := register(t, open(t, store, oldKey, newKey), encrypt)
		fill(t, writer, 120)
		all := must(writer.Where().List(t.Context()))(t)

		done := make(chan error, 1)
		db := open(t, store, newKey, oldKey)
		go func() { done <- db.Rekey(t.Context()) }()
		visits := 0
		for ; len(done) == 0 || visits == 0; visits++ {
			must(writer.Modify(t.Context(), all[visits%len(all)].ID, func(p *patient) error {
				p.Visits++
				return nil
			}))(t)
		}
		ok(t, <-done)

		for _, p := range must(register(t, open(t, store, newKey), encrypt).Where().List(t.Context()))(t) {
			visits -= p.Visits
		}
		if visits != 0 {
			t.Errorf("%d writes are lost", visits)
		}
	})
}

func TestRekeyStopsAWriterThatHasOnlyTheOldKey(t *testing.T) {
	store := mock.NewStore()
	behind := register(t, open(t, store, oldKey), unique, encrypt)
	want := fill(t, behind, 5)
	ok(t, open(t, store, newKey, oldKey).Rekey(t.Context()))
	if err := behind.Insert(t.Context(), &patient{Email: email(9)}); err == nil {
		t.Error("it still writes")
	}
	db := open(t, store, newKey)
	requireIntact(t, db, register(t, db, unique, encrypt), want)
}

func TestRekeyReachesNeitherHooksNorWatchers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := mock.NewStore()
		fill(t, register(t, open(t, store, oldKey), encrypt, changes), 5)
		db := open(t, store, newKey, oldKey)
		c := register(t, db, encrypt, changes)
		c.OnWrite(func(context.Context, *patient, *patient) error { return errors.New("a hook ran") })
		ok(t, db.Rekey(t.Context()))

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		seen := 0
		for _, err := range c.Watch(ctx, "") {
			if errors.Is(err, context.DeadlineExceeded) {
				break
			}
			ok(t, err)
			seen++
		}
		if seen != 5 {
			t.Errorf("the log has %d changes, want the 5 inserts", seen)
		}
	})
}
