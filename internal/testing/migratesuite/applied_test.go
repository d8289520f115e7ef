package migratesuite_test

import (
	"context"
	"errors"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

type inEuros struct {
	_     struct{} `kv:"entity=goods"`
	ID    int      `kv:"key"`
	Price int      `kv:"index"`
}

type inCents struct {
	_     struct{} `kv:"entity=wares"`
	ID    int      `kv:"key"`
	Cents int
}

type stillInEuros struct {
	_     struct{} `kv:"entity=wares"`
	ID    int      `kv:"key"`
	Price int      `kv:"index"`
}

func toCents(old *stillInEuros, next *inCents) error {
	next.Cents = 100 * old.Price
	return nil
}

var pricing = []migrate.Step{
	{Name: "wares", Run: func(ctx context.Context, m *migrate.Migration) error { return m.RenameEntity(ctx, "goods", "wares") }},
	{Name: "cents", Run: transform(toCents)},
}

// shopAfter returns a store with one price of 12 euros, after n steps of pricing.
func shopAfter(t *testing.T, n int) *mock.Store {
	t.Helper()
	store := mock.NewStore()
	db := open(t, store)
	ok(t, register[inEuros, int](t, db).Put(t.Context(), &inEuros{ID: 1, Price: 12}))
	ok(t, migrate.Run(t.Context(), db, pricing[:n]))
	return store
}

// startedEmpty returns a store on which the latest program has started.
func startedEmpty(t *testing.T) *mock.Store {
	t.Helper()
	store := mock.NewStore()
	db := open(t, store)
	ok(t, migrate.Run(t.Context(), db, pricing))
	register[inCents, int](t, db)
	return store
}

// convertedOnce starts the latest program, and checks the price.
func convertedOnce(t *testing.T, store stores.Store) {
	t.Helper()
	db := open(t, store)
	ok(t, migrate.Run(t.Context(), db, pricing))
	equal(t, list(t, register[inCents, int](t, db)), []*inCents{{ID: 1, Cents: 1200}})
	fails(t, second(mapper.Register[inEuros, int](t.Context(), db)), mapper.ErrSchema)
	sound(t, db)
}

func TestRestoredBackupIsMigratedAgain(t *testing.T) {
	ctx := t.Context()
	store := mock.NewStore()
	backup := mock.NewStore()
	db := open(t, store)
	ok(t, register[stillInEuros, int](t, db).Put(ctx, &stillInEuros{ID: 1, Price: 12}))
	ok(t, migrate.Copy(ctx, store, backup, migrate.CopyOptions{}))
	ok(t, migrate.Run(ctx, db, pricing[1:]))

	ok(t, migrate.Copy(ctx, backup, store, migrate.CopyOptions{Overwrite: true}))
	ok(t, migrate.Run(ctx, db, pricing[1:]))
	equal(t, list(t, register[inCents, int](t, db)), []*inCents{{ID: 1, Cents: 1200}})
}

func TestCopyBringsTheStepsOfItsRecords(t *testing.T) {
	wares := []string{"wares"}
	for name, c := range map[string]struct {
		from, to *mock.Store
		opts     migrate.CopyOptions
	}{
		"an old file into a started store":   {shopAfter(t, 0), startedEmpty(t), migrate.CopyOptions{}},
		"part of it into a started store":    {shopAfter(t, 0), startedEmpty(t), migrate.CopyOptions{Entities: []string{"goods"}}},
		"part, over a store that is ahead":   {shopAfter(t, 1), shopAfter(t, 2), migrate.CopyOptions{Entities: wares, Overwrite: true}},
		"part, over a store that is behind":  {shopAfter(t, 2), shopAfter(t, 1), migrate.CopyOptions{Entities: wares, Overwrite: true}},
		"all, over a store that is behind":   {shopAfter(t, 2), shopAfter(t, 0), migrate.CopyOptions{Overwrite: true}},
		"part, with the retired names":       {shopAfter(t, 2), mock.NewStore(), migrate.CopyOptions{Entities: wares}},
		"all, into a store of the same step": {shopAfter(t, 2), startedEmpty(t), migrate.CopyOptions{Overwrite: true}},
	} {
		t.Run(name, func(t *testing.T) {
			ok(t, migrate.Copy(t.Context(), c.from, c.to, c.opts))
			convertedOnce(t, c.to)
		})
	}
}

func TestCopyBesideRecordsOfOtherStepsIsRefused(t *testing.T) {
	withSession := func(store *mock.Store) *mock.Store {
		ok(t, register[session, string](t, open(t, store)).Put(t.Context(), &session{Token: "s"}))
		return store
	}
	for name, c := range map[string]struct {
		from, to *mock.Store
		entities []string
	}{
		"all, from behind":        {shopAfter(t, 1), withSession(shopAfter(t, 2)), nil},
		"all, from ahead":         {shopAfter(t, 2), withSession(shopAfter(t, 1)), nil},
		"part, from behind":       {withSession(shopAfter(t, 1)), withSession(shopAfter(t, 2)), []string{"wares"}},
		"part, from ahead":        {shopAfter(t, 2), withSession(shopAfter(t, 1)), []string{"wares"}},
		"from before a rename":    {shopAfter(t, 0), shopAfter(t, 2), nil},
		"the applied steps alone": {shopAfter(t, 2), shopAfter(t, 1), []string{"kv-migrations"}},
	} {
		t.Run(name, func(t *testing.T) {
			fails(t, migrate.Copy(t.Context(), c.from, c.to, migrate.CopyOptions{Entities: c.entities, Overwrite: true}), mapper.ErrSchema)
			convertedOnce(t, c.to)
		})
	}
}

func TestKilledCopyNeverLeavesRecordsUnderOtherSteps(t *testing.T) {
	for name, c := range map[string]struct {
		from *mock.Store
		to   func() *mock.Store
	}{
		"into a started store": {shopAfter(t, 0), func() *mock.Store { return startedEmpty(t) }},
		"from behind":          {shopAfter(t, 1), func() *mock.Store { return shopAfter(t, 2) }},
		"from ahead":           {shopAfter(t, 2), func() *mock.Store { return shopAfter(t, 0) }},
	} {
		t.Run(name, func(t *testing.T) {
			opts := migrate.CopyOptions{Overwrite: true}
			for nth := 1; ; nth++ {
				to := c.to()
				dying := to.Reopen()
				dying.On(mock.Commit, mock.DropSpace).WithBookkeeping().Nth(nth).Always().Fail(mock.ErrInjected)
				err := migrate.Copy(t.Context(), c.from, dying, opts)
				if err == nil {
					equal(t, nth > 5, true)
					return
				}
				fails(t, err, mock.ErrInjected)
				centsOrRefused(t, to)
				ok(t, migrate.Copy(t.Context(), c.from, to, opts))
				convertedOnce(t, to)
			}
		})
	}
}

// centsOrRefused starts the latest program on a store that may be closed.
func centsOrRefused(t *testing.T, store stores.Store) {
	t.Helper()
	read := func() ([]*inCents, error) {
		db := open(t, store)
		if err := migrate.Run(t.Context(), db, pricing); err != nil {
			return nil, err
		}
		wares, err := mapper.Register[inCents, int](t.Context(), db)
		if err != nil {
			return nil, err
		}
		return wares.Where().List(t.Context())
	}
	found, err := read()
	if errors.Is(err, mapper.ErrSchema) {
		return
	}
	ok(t, err)
	for _, ware := range found {
		equal(t, ware.Cents, 1200)
	}
}

func TestCopyFindsAStepThatWasAppliedMeanwhile(t *testing.T) {
	from := shopAfter(t, 0)
	idle := []migrate.Step{{Name: "idle", Run: func(context.Context, *migrate.Migration) error { return nil }}}
	to := mock.NewStore()
	fails(t, migrate.Copy(t.Context(), from, to, migrate.CopyOptions{Progress: func(migrate.Progress) {
		ok(t, migrate.Run(t.Context(), open(t, to), idle))
	}}), mapper.ErrConflict)
	ok(t, migrate.Copy(t.Context(), from, to, migrate.CopyOptions{}))
	convertedOnce(t, to)
}

func TestStoreIsNewNoLongerAfterACopy(t *testing.T) {
	to := mock.NewStore()
	db := open(t, to)
	failure := errors.New("no")
	fails(t, add(t, db, func(context.Context, *migrate.Migration) error { return failure }), failure)
	ok(t, migrate.Copy(t.Context(), shopAfter(t, 0), to, migrate.CopyOptions{Entities: []string{"goods"}}))
	fails(t, add(t, db, dropField("goods", "Prise")), mapper.ErrInvalid)
}

func TestShardedStoreIsMigratedByWayOfAFile(t *testing.T) {
	ctx := t.Context()
	sharded := mock.NewShardedStore()
	file := mock.NewStore()
	ok(t, register[box[int64], int](t, open(t, sharded)).Put(ctx, &box[int64]{ID: 1, Value: 12}))
	steps := []migrate.Step{{Name: "narrow", Run: transform(func(old *box[int64], next *box[int32]) error {
		next.Value = int32(100 * old.Value)
		return nil
	})}}
	ok(t, migrate.Copy(ctx, sharded, file, migrate.CopyOptions{}))
	ok(t, migrate.Run(ctx, open(t, file), steps))
	ok(t, migrate.Copy(ctx, file, sharded, migrate.CopyOptions{Overwrite: true}))
	db := open(t, sharded)
	ok(t, migrate.Run(ctx, db, steps))
	holds(t, db, int32(1200))
}
