package servicesuite_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

type member struct {
	_       struct{} `kv:"entity=members"`
	ID      int64    `kv:"key"`
	Email   string   `kv:"unique"`
	Account int64    `kv:"ref=accounts,required,ondelete=restrict"`
	Version int64    `kv:"version"`
}

func (m *member) Validate() error {
	if m.Email == "" {
		return errors.New("no email")
	}
	return nil
}

// kindOf returns the first kind that err matches, in the order of docs/services.md.
func kindOf(err error) error {
	for _, kind := range []error{
		mapper.ErrConstraint, mapper.ErrNotFound, mapper.ErrExists, mapper.ErrConflict, mapper.ErrReferenced,
		mapper.ErrInvalid, mapper.ErrUnavailable, mapper.ErrUnknownOutcome,
	} {
		if errors.Is(err, kind) {
			return kind
		}
	}
	return err
}

func errorOf[T any](_ T, err error) error { return err }

func TestEachRefusalHasItsKind(t *testing.T) {
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		ctx := t.Context()
		db := newDB(t, place.Open(t))
		accounts := register[account](t, db)
		members := register[member](t, db)
		want(t, accounts.Put(ctx, &account{ID: 1}), nil)
		want(t, members.Put(ctx, &member{ID: 1, Email: "a", Account: 1}), nil)
		_, _, badCursor := members.Where().Page(ctx, "damaged", 10)

		for name, c := range map[string]struct{ got, want error }{
			"a missing record":    {errorOf(members.Get(ctx, 9)), mapper.ErrNotFound},
			"a taken key":         {accounts.Insert(ctx, &account{ID: 1}), mapper.ErrExists},
			"a taken value":       {members.Put(ctx, &member{ID: 2, Email: "a", Account: 1}), mapper.ErrExists},
			"a stale version":     {members.Put(ctx, &member{ID: 1, Email: "a", Account: 1, Version: 7}), mapper.ErrConflict},
			"a restricted delete": {accounts.Delete(ctx, 1), mapper.ErrReferenced},
			"Validate":            {members.Put(ctx, &member{ID: 2, Account: 1}), mapper.ErrConstraint},
			"a missing target":    {members.Put(ctx, &member{ID: 2, Email: "b", Account: 9}), mapper.ErrConstraint},
			"required":            {members.Put(ctx, &member{ID: 2, Email: "b"}), mapper.ErrConstraint},
			"a damaged cursor":    {badCursor, mapper.ErrInvalid},
		} {
			if kind := kindOf(c.got); !errors.Is(c.want, kind) {
				t.Errorf("%s: got %v, of the kind %v, want %v", name, c.got, kind, c.want)
			}
		}
		want(t, errorOf(members.Get(ctx, 1)), nil)
	})
}

func TestPingAnswersUntilTheDBIsClosed(t *testing.T) {
	teststores.All(t, func(t *testing.T, place *teststores.Place) {
		db := newDB(t, place.Open(t))
		want(t, db.Ping(t.Context()), nil)
		want(t, db.Close(), nil)
		want(t, db.Ping(t.Context()), mapper.ErrClosed)
	})
}

func TestPingGoesPastTheCacheToAServerThatHasStopped(t *testing.T) {
	server := servertest.New(t, servertest.Redis)
	db := newDB(t, servertest.Open(t, server.URL(), stores.Options{}), mapper.Cache(1<<20, time.Hour))
	accounts := register[account](t, db)
	want(t, db.Ping(t.Context()), nil)
	server.Stop()
	want(t, db.Ping(t.Context()), mapper.ErrUnavailable)
	want(t, accounts.Put(t.Context(), &account{ID: 1}), mapper.ErrUnavailable)
	want(t, db.Backup(t.Context(), backupPath(t)), mapper.ErrUnavailable)
}

func TestPingOfASilentStoreIsUnavailableAtItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := mock.NewStore()
		db := newDB(t, store)
		store.On().WithBookkeeping().Delay(time.Hour)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		want(t, db.Ping(ctx), mapper.ErrUnavailable)
	})
}
