package migration

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/join"
	"github.com/kvmap/kvmap/internal/engine/lock"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/schema"
)

// Register is [engine.DB.RegisterSource], which first converts the fields that the store has in old
// forms. Where it cannot do that now, as on an unordered store, they keep those forms.
// It also encrypts the entities that have gained the tag, or fails.
func Register(ctx context.Context, db *engine.DB, source schema.Source, keyType reflect.Type) (*engine.Collection, error) {
	bindings, err := db.Bind(source, keyType, catalog.Lookup(ctx, db.Core().Store))
	if err := encryptAsDeclared(ctx, db, bindings); err != nil {
		return nil, err
	}
	if CanMigrate(ctx, db.Core()) != nil {
		if err != nil {
			return nil, err
		}
		return db.Declare(ctx, bindings)
	}
	if err != nil || !db.KeepsOldForms && slices.ContainsFunc(bindings, hasOldForms) {
		return upgradeAndRegister(ctx, db, source, keyType)
	}
	c, err := db.Declare(ctx, bindings)
	// An upgrade that was interrupted may have closed entities that have no old forms.
	if errors.Is(err, errs.ErrSchema) || err == nil && slices.ContainsFunc(bindings, isClosed) {
		return upgradeAndRegister(ctx, db, source, keyType)
	}
	return c, err
}

func hasOldForms(b *join.Binding) bool { return b.Model.Entity.Type.HasOldForms() }

func isClosed(b *join.Binding) bool { return b.Handle.Layout().State != "" }

func upgradeAndRegister(ctx context.Context, db *engine.DB, source schema.Source, keyType reflect.Type) (c *engine.Collection, err error) {
	models := currentModels(db, source, keyType)
	needed, err := needsUpgrade(ctx, db, models)
	if err != nil {
		return nil, err
	}
	if !needed {
		return db.RegisterSource(ctx, source, keyType)
	}
	held, err := lockMigrations(ctx, db)
	if errors.Is(err, errs.ErrInvalid) || errors.Is(err, errs.ErrUnsupported) { // the store is read-only
		return db.RegisterSource(ctx, source, keyType)
	}
	if err != nil {
		return nil, err
	}
	err = held.Run(ctx, func(ctx context.Context) error {
		if err := upgrade(ctx, db.Core(), models); err != nil {
			return err
		}
		c, err = db.RegisterSource(ctx, source, keyType)
		return err
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// currentModels returns the models, in their current forms, that say what to convert. There are
// none for types that are valid only in their old forms.
func currentModels(db *engine.DB, source schema.Source, keyType reflect.Type) (models []*schema.Model) {
	bindings, err := db.Bind(source, keyType, nil)
	if err != nil || db.KeepsOldForms {
		return nil
	}
	for _, b := range bindings {
		models = append(models, b.Model)
	}
	return models
}

// needsUpgrade reports whether there is an upgrade to make or to finish. There is none
// during a step of the application's, which may be the caller, and holds the lock.
func needsUpgrade(ctx context.Context, db *engine.DB, models []*schema.Model) (bool, error) {
	var c *change
	var err error
	if slices.ContainsFunc(models, func(m *schema.Model) bool { return m.Entity.Type.HasConversions() }) {
		if c, err = planUpgrade(ctx, db.Core().Store, db.Core().Keys(), models); err != nil {
			return false, errs.InRecord(models[0].Entity.Name, nil, err)
		}
	}
	// The journal is read last, so it has any job whose entries the plan has seen, unless that has ended.
	j, err := readJournal(ctx, db.Core().Store)
	if err != nil {
		return false, err
	}
	return j.Step == "" && (c != nil || j.Job.isUpgrade()), nil
}

func lockMigrations(ctx context.Context, db *engine.DB) (*lock.Lock, error) {
	locks, err := lock.Open(ctx, db, lock.Defaults())
	if err != nil {
		return nil, err
	}
	return locks.Acquire(ctx, entity.History, true)
}
