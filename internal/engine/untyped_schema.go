package engine

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/tag"
	"github.com/kvmap/kvmap/internal/txn"
)

// Declaration returns the entity's entry without what is particular to its
// store, so that it is the same wherever the entity is declared again.
func (u *Untyped) Declaration() *catalog.Entity {
	e := u.Clone()
	e.Generation = 0
	e.LastIndex = 0
	e.Epoch = 0
	e.State = ""
	e.Referrers = nil
	e.Indexes = slices.DeleteFunc(e.Indexes, func(x catalog.Index) bool { return x.Building })
	for i := range e.Indexes {
		e.Indexes[i].ID = i + 1
	}
	return e
}

// Counter returns the highest auto key that is used or reserved.
func (u *Untyped) Counter(ctx context.Context) (highest uint64, err error) {
	if !u.Auto || !u.KeyType().Kind.Integer() {
		return 0, nil
	}
	db := u.binding.db
	err = db.runner.Run(ctx, func(tx *txn.Tx) (err error) {
		highest, err = readCounter(ctx, tx, u.Name)
		return err
	})
	if err != nil {
		return 0, err
	}
	last, err := db.lastKey(ctx, u.fit, highest == 0)
	return max(highest, last), err
}

// Draft returns an entity that the store does not have yet. It serves for Vet
// and Declare only.
func (db *DB) Draft(e *catalog.Entity) (*Untyped, error) {
	if err := tag.CheckEntity(e.Name); err != nil {
		return nil, err
	}
	if e.Type == nil {
		return nil, errs.InRecord(e.Name, nil, errs.New(errs.ErrInvalid, "the schema lacks a type"))
	}
	if err := e.Check(); err != nil {
		return nil, errs.InRecord(e.Name, nil, err)
	}
	if db.sharded() && len(e.Indexes)+len(e.Enforced()) > 0 {
		return nil, errs.InRecord(e.Name, nil, errs.New(errs.ErrUnsupported, "the store is sharded, so it cannot keep an index or ondelete"))
	}
	l, err := newLayout(e)
	if err != nil {
		return nil, errs.InRecord(e.Name, nil, err)
	}
	b := &Binding{db: db, name: e.Name}
	f := b.refit(l)
	return &Untyped{e, b, f}, f.err
}

// Declare adds a draft to the catalog.
func (u *Untyped) Declare(ctx context.Context) error {
	db := u.binding.db
	runner := db.runner
	if db.sharded() {
		runner = txn.NewRunner(entrywise{db.store}, db.refuted)
	}
	return runner.Run(ctx, func(tx *txn.Tx) error {
		edit := catalog.NewEdit(tx)
		if err := edit.Declare(ctx, u.Entity); err != nil {
			return err
		}
		return edit.Save(ctx)
	})
}
