package untyped

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/tag"
)

// Declaration returns a catalog entry without what is particular to its store, so that
// it is the same wherever the entity is declared again.
func Declaration(e *catalog.Entity) *catalog.Entity {
	declared := e.Clone()
	declared.Generation = 0
	declared.LastIndex = 0
	declared.Epoch = 0
	declared.Log = ""
	declared.State = ""
	declared.Crypt = nil
	declared.Referrers = nil
	declared.Indexes = slices.DeleteFunc(declared.Indexes, func(x catalog.Index) bool { return x.Building })
	for i := range declared.Indexes {
		declared.Indexes[i].ID = i + 1
	}
	for i, ref := range declared.Refs {
		declared.Refs[i].Required = ref.Required && !ref.Unchecked
		declared.Refs[i].Unchecked = false
	}
	return declared
}

// Draft checks a declaration, and returns an entity that the store does not have yet.
// That can validate documents and be declared, but not read or write records.
func Draft(db *core.DB, declared *catalog.Entity) (*Entity, error) {
	if err := tag.CheckEntity(declared.Name); err != nil {
		return nil, err
	}
	if err := declared.CheckLogSupported(db.Capabilities); err != nil {
		return nil, err
	}
	s, err := draftSchema(db, declared)
	if err != nil {
		return nil, errs.InRecord(declared.Name, nil, err)
	}
	return &Entity{Entity: declared, db: db, schema: s}, nil
}

func draftSchema(db *core.DB, declared *catalog.Entity) (*entity.Schema, error) {
	if declared.Type == nil {
		return nil, errs.New(errs.ErrInvalid, "the schema lacks a type")
	}
	if err := declared.Check(); err != nil {
		return nil, err
	}
	if db.Sharded() && len(declared.Indexes)+len(declared.EnforcedTargets()) > 0 {
		return nil, errs.New(errs.ErrUnsupported, "the store is unordered, so it cannot keep an index or ondelete")
	}
	if declared.Encrypted { // these serve the draft alone: Declare makes the ones to keep
		params, err := db.Keys().Adopt(nil)
		if err != nil {
			return nil, err
		}
		declared = declared.Clone()
		declared.Crypt = params
	}
	layout, err := entity.NewLayoutWithKeys(declared, db.Keys())
	if err != nil {
		return nil, err
	}
	return entity.Unchecked(layout, nil), nil
}

// Declare adds a draft to the catalog. [Load] then returns the entity for use.
func (e *Entity) Declare(ctx context.Context) error { return e.db.Declare(ctx, e.Entity) }
