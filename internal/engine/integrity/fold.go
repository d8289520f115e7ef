package integrity

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/txn"
)

// finishFolds puts the Go type's fold tags in force, once their indexes are built, and
// removes the indexes that those replace. catalog/fold.go has the steps.
func finishFolds(ctx context.Context, h *core.Handle) error {
	s, err := h.Schema() // another process may have given up one of the indexes
	if err != nil {
		return err
	}
	db := h.DB()
	declared := s.Model.Entity
	if !s.FoldsAllOf(declared) {
		err := editEntry(ctx, db, s.Name, func(e *catalog.Entity) (*catalog.Entity, error) { return e.WithFolds(declared) })
		if err != nil {
			return err
		}
	}
	seen := h.Layout()
	isClosed := seen.State != "" // by a migration or a copy, so a later Register removes them
	if isClosed || !slices.ContainsFunc(seen.Indexes, seen.Superseded) {
		return nil
	}
	if err := db.Schemas.WaitForReaders(ctx); err != nil {
		return err
	}
	// What was superseded during the wait may still have readers.
	return removeIndexes(ctx, db, s.Name, func(e *catalog.Entity, x catalog.Index) bool {
		return seen.Superseded(x) && e.Superseded(x)
	})
}

// abandonFolds removes the indexes that were added for the Go type's new fold tags.
func abandonFolds(ctx context.Context, db *core.DB, s *entity.Schema) error {
	declared := s.Model.Entity
	if s.FoldsAllOf(declared) {
		return nil
	}
	return removeIndexes(ctx, db, s.Name, func(e *catalog.Entity, x catalog.Index) bool {
		return e.Pending(x) && slices.ContainsFunc(e.IndexesFor(declared), x.Serves)
	})
}

// removeIndexes takes indexes that no reader uses out of the catalog, and frees their entries.
func removeIndexes(ctx context.Context, db *core.DB, name string, unwanted func(*catalog.Entity, catalog.Index) bool) error {
	var next *catalog.Entity
	err := editEntry(ctx, db, name, func(e *catalog.Entity) (*catalog.Entity, error) {
		next = e.Clone()
		next.Indexes = slices.DeleteFunc(next.Indexes, func(x catalog.Index) bool { return unwanted(e, x) })
		return next, nil
	})
	if err != nil {
		return err
	}
	return errs.InRecord(name, nil, dropRemovedIndexes(ctx, db, next))
}

// editEntry replaces the catalog entry of an open entity, and loads the result.
func editEntry(ctx context.Context, db *core.DB, name string, edit func(*catalog.Entity) (*catalog.Entity, error)) error {
	err := db.EditCatalog(ctx, func(tx *txn.Tx) error {
		loaded, err := catalog.Load(ctx, tx, name)
		if err != nil {
			return err
		}
		if err := loaded[0].Writable(); err != nil {
			return err
		}
		next, err := edit(loaded[0])
		if err != nil {
			return err
		}
		return catalog.Save(tx, next)
	})
	if err != nil {
		return errs.InRecord(name, nil, err)
	}
	return db.Schemas.Load(ctx, name)
}
