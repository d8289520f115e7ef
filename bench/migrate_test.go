package main

import (
	"context"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/stores"
)

type (
	item struct {
		_     struct{} `kv:"entity=items"`
		ID    int64    `kv:"key"`
		Price int32    `kv:"index"`
		Note  string
	}
	// widerItem is what an item becomes.
	widerItem struct {
		_     struct{} `kv:"entity=items"`
		ID    int64    `kv:"key"`
		Price int64    `kv:"index"`
		Note  string
	}
	itemNote struct {
		_    struct{} `kv:"entity=notes"`
		ID   int64    `kv:"key,auto"`
		Text string
	}
)

func raisePrice(_ *item, next *widerItem) error {
	next.Price++
	return nil
}

var migrations = []migrate.Step{
	{Name: "Transform", Run: func(ctx context.Context, m *migrate.Migration) error { return migrate.Transform(ctx, m, raisePrice) }},
	{Name: "Redeclare", Run: func(ctx context.Context, m *migrate.Migration) error {
		return migrate.Redeclare[item](ctx, m, migrate.Tag[item]("_", "codec=json"))
	}},
	{Name: "Split", Run: func(ctx context.Context, m *migrate.Migration) error {
		return migrate.Split(ctx, m, func(old *item, _ *widerItem, add func(*itemNote) error) error { return add(&itemNote{Text: old.Note}) })
	}},
	{Name: "RenameField", Run: func(ctx context.Context, m *migrate.Migration) error {
		return m.RenameField(ctx, "items", "Note", "Text")
	}},
	{Name: "DropField", Run: func(ctx context.Context, m *migrate.Migration) error { return m.DropField(ctx, "items", "Note") }},
	{Name: "DropIndex", Run: func(ctx context.Context, m *migrate.Migration) error { return m.DropIndex(ctx, "items", "Price") }},
	{Name: "RenameEntity", Run: func(ctx context.Context, m *migrate.Migration) error { return m.RenameEntity(ctx, "items", "goods") }},
	{Name: "DropEntity", Run: func(ctx context.Context, m *migrate.Migration) error { return m.DropEntity(ctx, "items") }},
	{Name: "Once", Run: func(ctx context.Context, m *migrate.Migration) error {
		return m.Once(ctx, "add", func(ctx context.Context) error {
			return must(mapper.Register[itemNote, int64](ctx, m.DB())).Insert(ctx, &itemNote{})
		})
	}},
}

// BenchmarkMigrate gives each step a new store, so run it with -benchtime 1x.
func BenchmarkMigrate(b *testing.B) {
	atSizes(b, func(g *blog) {
		random := newGenerator(10, 0)
		items := generate(g.n, func(id int64) *item { return &item{ID: id, Price: random.Int32N(1e6), Note: random.text(100)} })
		var store stores.Store
		var db *mapper.DB
		renew := func() {
			if db != nil {
				check(g.B, db.Close())
			}
			store = must(stores.Open(ctx, storeURL(g.B), stores.Options{}))
			db = must(mapper.New(ctx, store))
			check(g.B, must(mapper.Register[item, int64](ctx, db)).Insert(ctx, items...))
		}
		for _, step := range migrations {
			g.between(step.Name, g.n, renew, func() { check(g.B, migrate.Run(ctx, db, []migrate.Step{step})) })
		}
		renew()
		defer func() { check(g.B, db.Close()) }()
		first := migrations[:1]
		g.each("DryRun", g.n, func() { check(g.B, migrate.DryRun(ctx, db, first)) })
		g.each("Copy", g.n, func() {
			to := must(stores.Open(ctx, storeURL(g.B), stores.Options{}))
			check(g.B, migrate.Copy(ctx, store, to, migrate.CopyOptions{}))
			check(g.B, to.Close())
		})
		check(g.B, migrate.Run(ctx, db, first))
		g.each("Status", 1, func() { g.expect(len(must(migrate.Status(ctx, db, first))), 1) })
		g.each("RunWithNothingToDo", 1, func() { check(g.B, migrate.Run(ctx, db, first)) })
	})
}
