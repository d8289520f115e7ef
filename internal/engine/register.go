package engine

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/txn"
)

// Register adds a Go type, and every type that its relations reach, to the
// catalog. It returns once their indexes are built.
func (db *DB) Register(ctx context.Context, entity, key reflect.Type, tags map[string]string) (*Binding, error) {
	if db.closed.Load() {
		return nil, errClosed
	}
	model, err := schema.Build(entity, tags)
	if err != nil {
		return nil, err
	}
	if want := model.KeyPlan.Shape.Go; key != want {
		err = errs.New(errs.ErrInvalid, "the key is a %s, not a %s: call Register[%s, %[1]s]", want, key, entity.Name())
		return nil, &errs.Error{Entity: entity.String(), Field: model.Key.GoPath, Err: err}
	}
	bindings, err := db.reach(model)
	if err != nil {
		return nil, err
	}
	if db.sharded() {
		if err := refuseUnkept(bindings); err != nil {
			return nil, err
		}
	}
	if err := db.declare(ctx, bindings); err != nil {
		return nil, err
	}
	for _, b := range bindings {
		if err := b.finishBuilds(ctx); err != nil {
			return nil, err
		}
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	for _, b := range slices.Backward(bindings) {
		db.models[b.model.Go] = b.model
		b.table.latest.Store(b)
	}
	return bindings[0], nil
}

// reach returns linked bindings for a model and all that it reaches.
func (db *DB) reach(root *schema.Model) ([]*Binding, error) {
	bindings := []*Binding{{db: db, name: root.Entity.Name, model: root}}
	for i := 0; i < len(bindings); i++ {
		b := bindings[i]
		for _, r := range b.model.Relations {
			at := slices.IndexFunc(bindings, func(b *Binding) bool { return b.model.Go == r.Target })
			if at < 0 {
				model, err := db.model(r.Target)
				if err != nil {
					return nil, err
				}
				at = len(bindings)
				bindings = append(bindings, &Binding{db: db, name: model.Entity.Name, model: model})
			}
			l, err := newLink(b, r, bindings[at])
			if err != nil {
				return nil, err
			}
			b.links = append(b.links, l)
		}
	}
	return bindings, nil
}

// model returns a type as it was last registered, which may have added tags.
func (db *DB) model(t reflect.Type) (*schema.Model, error) {
	db.mu.Lock()
	model := db.models[t]
	db.mu.Unlock()
	if model != nil {
		return model, nil
	}
	return schema.Build(t, nil)
}

// declare merges the bindings' models into the catalog, in one transaction.
func (db *DB) declare(ctx context.Context, bindings []*Binding) error {
	names := make([]string, len(bindings))
	for i, b := range bindings {
		names[i] = b.name
	}
	err := db.editor().Run(ctx, func(tx *txn.Tx) error {
		edit := catalog.NewEdit(tx)
		for _, b := range bindings {
			if err := edit.Declare(ctx, b.model.Entity); err != nil {
				return err
			}
		}
		return edit.Save(ctx)
	})
	if err != nil {
		return err
	}
	db.mu.Lock()
	names = slices.AppendSeq(names, maps.Keys(db.tables)) // some may have gained referrers
	db.mu.Unlock()
	tables, err := db.load(ctx, names...)
	for i := 0; err == nil && i < len(bindings); i++ {
		bindings[i].table = tables[i]
	}
	return err
}
