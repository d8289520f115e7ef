package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

func TestMigrations(t *testing.T) { migrations.run(t) }

type item struct {
	_     struct{} `kv:"entity=items"`
	ID    int64    `kv:"key,auto"`
	Name  string
	Price int
	Sizes []string
}

type itemInCents struct {
	_     struct{} `kv:"entity=items"`
	ID    int64    `kv:"key,auto"`
	Name  string   `kv:"unique"`
	Cents int      `kv:"index"`
	Sizes []string
}

type itemInJSON struct {
	_     struct{} `kv:"entity=items,codec=json"`
	ID    int64    `kv:"key,auto"`
	Name  string
	Price int `kv:"index"`
	Sizes []string
}

type itemWithoutSizes struct {
	_     struct{} `kv:"entity=items"`
	ID    int64    `kv:"key,auto"`
	Name  string
	Price int
}

type variant struct {
	_      struct{} `kv:"entity=variants"`
	ID     int64    `kv:"key,auto"`
	Name   string   `kv:"unique"`
	ItemID int64    `kv:"ref=items,ondelete=cascade"`
}

type order struct {
	_      struct{} `kv:"entity=orders"`
	ID     int64    `kv:"key,auto"`
	Name   string
	ItemID int64 `kv:"ref=items"`
}

// shop has no Go types when it starts, since migrations change them.
type shop struct {
	db      *mapper.DB
	sharded bool
}

func startShop(_ context.Context, db *mapper.DB, sharded bool) (shop, error) {
	return shop{db, sharded}, nil
}

func (s shop) populate(ctx context.Context) error {
	if err := s.stock(ctx, 1, 3); err != nil {
		return err
	}
	var tags []mapper.RegisterOption
	if !s.sharded {
		tags = append(tags, mapper.Tag("ItemID", "ondelete=restrict"))
	}
	orders, err := mapper.Register[order, int64](ctx, s.db, tags...)
	if err != nil {
		return err
	}
	return orders.Insert(ctx, &order{Name: "first", ItemID: 1}, &order{Name: "second", ItemID: 3})
}

func (s shop) stock(ctx context.Context, first, last int) error {
	var tags []mapper.RegisterOption
	if !s.sharded {
		tags = append(tags, mapper.Tag("Price", "index"))
	}
	items, err := mapper.Register[item, int64](ctx, s.db, tags...)
	for n := first; n <= last && err == nil; n++ {
		err = items.Insert(ctx, &item{ID: int64(n), Name: fmt.Sprint("item ", n), Price: n, Sizes: []string{"S", "L"}})
	}
	return err
}

// read leaves out the history and the lock, and the keys that Split generates.
func (s shop) read(ctx context.Context) (state, error) {
	entities, err := untyped.Load(ctx, (*engine.DB)(s.db).Core())
	all := state{}
	for i := 0; i < len(entities) && err == nil; i++ {
		if u := entities[i]; u.Readable() != nil {
			all[u.Name] = closed
		} else if u.Name != "kv-migrations" && u.Name != "kv-locks" {
			err = readUntyped(ctx, all, u)
		}
	}
	return all, err
}

func readUntyped(ctx context.Context, all state, u *untyped.Entity) error {
	return u.Each(ctx, func(d untyped.Document) error {
		var fields map[string]any
		text, err := jsondoc.Append(nil, u.Type, d.Value)
		err = errors.Join(err, json.Unmarshal(text, &fields))
		if u.Name == "variants" {
			delete(fields, "ID")
		}
		name := fmt.Sprint(u.Name, " ", fields["Name"])
		all[name] = row{text: all[name].text + fmt.Sprint(fields)}
		return err
	})
}

func inCents(ctx context.Context, m *migrate.Migration) error {
	return migrate.Transform(ctx, m, func(old *item, next *itemInCents) error {
		next.Cents = 100 * old.Price
		return nil
	})
}

// raisePrices would show it if it were applied twice.
func raisePrices(ctx context.Context, m *migrate.Migration) error {
	return migrate.Transform(ctx, m, func(_, next *item) error {
		next.Price++
		return nil
	})
}

func oneStep(run func(context.Context, *migrate.Migration) error) []migrate.Step {
	return []migrate.Step{{Name: "the step", Run: run}}
}

// migrating returns the step's status, and the indexes that it leaves.
func migrating(name string, run func(context.Context, *migrate.Migration) error) operation[shop] {
	return operation[shop]{name: name, spans: true, promise: resumable, prepare: func(w *fixture[shop]) func(context.Context) (any, error) {
		return func(ctx context.Context) (any, error) {
			if err := migrate.Run(ctx, w.db, oneStep(run)); err != nil {
				return nil, err
			}
			_, s := w.another()
			text, err := s.status(w.t.Context())
			w.must(err)
			entities, err := untyped.Load(w.t.Context(), (*engine.DB)(s.db).Core())
			for _, u := range entities {
				for _, x := range u.Indexes {
					text += fmt.Sprint("; ", u.Name, x.Fields, x.Unique, x.Building)
				}
			}
			return text, err
		}
	}}
}

func (s shop) status(ctx context.Context) (string, error) {
	status, err := migrate.Status(ctx, s.db, oneStep(inCents))
	if err != nil {
		return "", err
	}
	return fmt.Sprint("applied: ", !status[0].Applied.IsZero(), ", started: ", status[0].Started), nil
}

func inSeveralBatches(op operation[shop]) operation[shop] {
	op.given = func(ctx context.Context, s shop) error { return s.stock(ctx, 4, 103) }
	return op
}

func refused(with error, op operation[shop]) operation[shop] {
	op.refusal = with
	return op
}

var migrations = suite[shop]{startShop, []operation[shop]{
	migrating("Transform", inCents),
	inSeveralBatches(migrating("Transform in several batches", raisePrices)),
	refused(errGivenUp, migrating("Transform that gives up", func(ctx context.Context, m *migrate.Migration) error {
		return migrate.Transform(ctx, m, func(_, _ *item) error { return errGivenUp })
	})),
	migrating("Redeclare", func(ctx context.Context, m *migrate.Migration) error { return migrate.Redeclare[itemInJSON](ctx, m) }),
	migrating("Split", func(ctx context.Context, m *migrate.Migration) error {
		return migrate.Split(ctx, m, func(old *item, _ *itemWithoutSizes, add func(*variant) error) error {
			return errors.Join(add(&variant{Name: old.Name + old.Sizes[0], ItemID: old.ID}), add(&variant{Name: old.Name + old.Sizes[1], ItemID: old.ID}))
		})
	}),
	migrating("RenameField", func(ctx context.Context, m *migrate.Migration) error {
		return m.RenameField(ctx, "items", "Price", "Cost")
	}),
	migrating("DropField", func(ctx context.Context, m *migrate.Migration) error { return m.DropField(ctx, "items", "Price") }),
	migrating("DropIndex", func(ctx context.Context, m *migrate.Migration) error { return m.DropIndex(ctx, "items", "Price") }),
	migrating("RenameEntity", func(ctx context.Context, m *migrate.Migration) error { return m.RenameEntity(ctx, "items", "goods") }),
	migrating("DropEntity", func(ctx context.Context, m *migrate.Migration) error { return m.DropEntity(ctx, "orders") }),
	migrating("Once, and a helper after it", func(ctx context.Context, m *migrate.Migration) error {
		err := m.Once(ctx, "raise a price", func(ctx context.Context) error {
			items, err := mapper.Register[item, int64](ctx, m.DB())
			if err == nil {
				_, err = items.Modify(ctx, 1, func(it *item) error { it.Price += 10; return nil })
			}
			return err
		})
		return errors.Join(err, m.DropIndex(ctx, "items", "Price"))
	}),
	{
		name: "Status", spans: true,
		given:   func(ctx context.Context, s shop) error { return migrate.Run(ctx, s.db, oneStep(inCents)) },
		prepare: unprepared(func(ctx context.Context, s shop) (any, error) { return s.status(ctx) }),
	},
	{name: "DryRun", spans: true, refusal: errGivenUp, prepare: unprepared(func(ctx context.Context, s shop) (any, error) {
		return nil, migrate.DryRun(ctx, s.db, oneStep(func(ctx context.Context, m *migrate.Migration) error {
			return migrate.Transform(ctx, m, func(old, _ *item) error {
				if old.ID == 3 { // a short copy would pass
					return errGivenUp
				}
				return nil
			})
		}))
	})},
	{name: "Copy over a store", promise: resumable, prepare: copyingIn},
	{name: "Copy out of a store", promise: resumable, prepare: copyingOut},
}}

// elsewhere returns an empty store like the fixture's, with no faults.
func elsewhere(w *fixture[shop]) (stores.Store, shop) {
	store := mock.NewStore()
	if w.in.sharded {
		store = mock.NewShardedStore()
	}
	_, s := w.open(store.Reopen())
	return store, s
}

func copyingIn(w *fixture[shop]) func(context.Context) (any, error) {
	from, source := elsewhere(w)
	w.must(errors.Join(source.populate(w.t.Context()), source.stock(w.t.Context(), 4, 6)))
	return func(ctx context.Context) (any, error) {
		return nil, migrate.Copy(ctx, from, w.store, migrate.CopyOptions{Overwrite: true})
	}
}

// copyingOut returns what arrived. Short of all, no record may be readable.
func copyingOut(w *fixture[shop]) func(context.Context) (any, error) {
	to, destination := elsewhere(w)
	return func(ctx context.Context) (any, error) {
		err := migrate.Copy(ctx, w.store, to, migrate.CopyOptions{})
		arrived, failed := destination.read(w.t.Context())
		w.must(failed)
		for name, r := range arrived {
			if err != nil && r != closed {
				w.must(errors.Join(fmt.Errorf("%s can be read in a copy that failed", name), err))
			}
		}
		return arrived, err
	}
}
