// Package engine reads, joins and saves Go values. Package mapper gives types to it.
//
// It reads through core.Reader, and package join attaches the relations. It writes
// through package save, which makes mutations for core.Writer. docs/architecture.md
// follows a read and a write.
package engine

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/integrity"
	"github.com/kvmap/kvmap/internal/engine/join"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/stores"
)

// DB is a store with the Go types that the program has registered. A mapper.DB is
// defined as one, so other packages of the module can convert it: (*engine.DB)(db).
type DB struct {
	core *core.DB
	// KeepsOldForms says that no field is to be converted from its old form. It is set before the DB is used.
	KeepsOldForms bool
	// conversions are set before the DB is used, and do not change.
	conversions plan.Conversions

	mu sync.Mutex
	// models has the latest registration of each Go type, for relations to find.
	models map[reflect.Type]*schema.Model
}

// New returns the DB for a store.
func New(store stores.Store) *DB {
	return &DB{core: core.New(store), models: map[reflect.Type]*schema.Model{}}
}

// Core returns the DB without its Go types. It is nil unless the DB came from New.
func (db *DB) Core() *core.DB { return db.core }

// Collection is the records of an entity, as one Go type.
type Collection struct {
	*join.Binding
	db *core.DB
}

// Register adds a Go type, and every type that its relations reach, to the catalog.
// It returns once their indexes are built. Fields that are stored in old forms keep them.
func (db *DB) Register(ctx context.Context, goType, keyType reflect.Type, tags map[string]string) (*Collection, error) {
	return db.RegisterSource(ctx, db.Source(goType, tags), keyType)
}

// RegisterSource is Register for the source of a model.
func (db *DB) RegisterSource(ctx context.Context, source schema.Source, keyType reflect.Type) (*Collection, error) {
	bindings, err := db.Bind(source, keyType, catalog.Lookup(ctx, db.core.Store))
	if err != nil {
		return nil, err
	}
	return db.Declare(ctx, bindings)
}

// Bind is the first half of Register, and changes nothing. It returns the bindings of a type,
// which comes first, and of those that its relations reach. stored is as for [schema.Source.Build].
func (db *DB) Bind(source schema.Source, keyType reflect.Type, stored schema.Lookup) ([]*join.Binding, error) {
	if err := db.core.CheckOpen(); err != nil {
		return nil, err
	}
	model, err := source.Build(stored)
	if err != nil {
		return nil, err
	}
	if want := model.KeyPlan.Shape.Go; keyType != want {
		err := errs.New(errs.ErrInvalid, "the key is a %s, not a %s: call Register[%s, %[1]s]", want, keyType, source.Go.Name())
		return nil, &errs.Error{Entity: source.Go.String(), Field: model.Key.GoPath, Err: err}
	}
	return join.Bind(model, func(t reflect.Type) (*schema.Model, error) { return db.model(t, stored) })
}

// Declare is the second half of Register.
func (db *DB) Declare(ctx context.Context, bindings []*join.Binding) (*Collection, error) {
	if err := db.declare(ctx, bindings); err != nil {
		return nil, err
	}
	for _, b := range bindings {
		// Both run, so that a failure of one does not leave the other half done.
		if err := errors.Join(integrity.CheckNewRequired(ctx, b.Handle), integrity.FinishBuilds(ctx, b.Handle)); err != nil {
			return nil, err
		}
	}
	db.remember(bindings)
	return &Collection{Binding: bindings[0], db: db.core}, nil
}

// model returns a type as it was last registered, which may have added tags.
func (db *DB) model(t reflect.Type, stored schema.Lookup) (*schema.Model, error) {
	db.mu.Lock()
	model := db.models[t]
	db.mu.Unlock()
	if model == nil {
		return db.Source(t, nil).Build(stored)
	}
	if model.Entity.Type.HasOldForms() || model.Entity.Type.HasConversions() {
		return model.Source.Build(stored)
	}
	return model, nil
}

// remember makes the bindings' types the ones to use. Of two for one entity, the first wins.
func (db *DB) remember(bindings []*join.Binding) {
	db.mu.Lock()
	defer db.mu.Unlock()
	for _, b := range slices.Backward(bindings) {
		db.models[b.Model.Go] = b.Model
		b.Handle.Prefer()
	}
}

// declare merges the bindings' models into the catalog, and gives each binding its handle.
func (db *DB) declare(ctx context.Context, bindings []*join.Binding) error {
	var entities []*catalog.Entity
	var names []string
	for _, b := range bindings {
		if err := b.Model.Entity.CheckLogSupported(db.core.Capabilities); err != nil {
			return err
		}
		if db.core.Sharded() {
			if err := checkShardable(b); err != nil {
				return err
			}
		}
		entities = append(entities, b.Model.Entity)
		names = append(names, b.Name())
	}
	if err := db.core.Declare(ctx, entities...); err != nil {
		return err
	}
	schemas := db.core.Schemas
	for _, e := range entities {
		for _, ref := range e.Refs {
			if schemas.Has(ref.Entity) { // it may have gained a referrer
				names = append(names, ref.Entity)
			}
		}
	}
	if err := schemas.Load(ctx, names...); err != nil {
		return err
	}
	for _, b := range bindings {
		b.Handle = schemas.Typed(b.Model)
	}
	return nil
}

// checkShardable returns ErrUnsupported for a tag that an unordered store cannot keep up.
func checkShardable(b *join.Binding) error {
	refuse := func(field, what, instead string) error {
		err := errs.New(errs.ErrUnsupported, "the store is unordered, so it cannot keep %s: %s", what, instead)
		return &errs.Error{Entity: b.Name(), Field: field, Err: err}
	}
	for _, l := range b.Links {
		if l.IsBackref() {
			return refuse(l.Name, "a backref", "hold the keys in a ref field, and join by that")
		}
	}
	declared := b.Model.Entity
	names := entity.Schema{Model: b.Model}
	for _, ref := range declared.Refs {
		if ref.OnDelete != "" {
			return refuse(names.GoName(ref.Field), "ondelete", "remove the tag, since a join leaves out a target that is gone")
		}
	}
	if len(declared.Indexes) > 0 {
		field := names.GoName(declared.Indexes[0].Fields...)
		return refuse(field, "an index or a unique value", "remove the tag, or make the value the key of another entity")
	}
	return nil
}
