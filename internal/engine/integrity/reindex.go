package integrity

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/index"
	"github.com/kvmap/kvmap/stores"
)

// Reindex repairs an entity's indexes in place: all, or those with some names, in
// which a partial index may lack its condition.
func Reindex(ctx context.Context, h *core.Handle, names []string) error {
	db := h.DB()
	if err := db.Schemas.Load(ctx, h.Name()); err != nil {
		return err
	}
	s, err := h.Schema()
	if err != nil {
		return err
	}
	if err := s.Writable(); err != nil { // readers may still be in an index that a migration is dropping
		return err
	}
	if s.Locked != nil && len(s.Indexers) > 0 { // or else every entry would count as stale
		return errs.InRecord(s.Name, nil, s.Locked)
	}
	if len(names) > 0 {
		indexes, err := indexesNamed(s, names)
		if err != nil {
			return err
		}
		return errs.InRecord(s.Name, nil, repair(ctx, db, s, indexes))
	}
	if err := repair(ctx, db, s, s.Indexers); err != nil {
		return errs.InRecord(s.Name, nil, err)
	}
	return errs.InRecord(s.Name, nil, dropRemovedIndexes(ctx, db, s.Entity))
}

func indexesNamed(s *entity.Schema, names []string) ([]*index.Index, error) {
	goName := func(field string) string { return s.GoName(field) }
	var indexes []*index.Index
	for _, name := range names {
		before := len(indexes)
		for _, x := range s.Indexers {
			if x.NameBy(goName) == name || x.WithoutCondition().NameBy(goName) == name {
				indexes = append(indexes, x)
			}
		}
		if len(indexes) == before {
			return nil, &errs.Error{Entity: s.Name, Field: name, Err: errs.New(errs.ErrInvalid, "there is no index on it")}
		}
	}
	return indexes, nil
}

// dropRemovedIndexes frees what a crash left of indexes that a catalog entry no longer
// has. Their numbers are never used again.
func dropRemovedIndexes(ctx context.Context, db *core.DB, e *catalog.Entity) error {
	for id := 1; id <= e.LastIndex; id++ {
		if slices.ContainsFunc(e.Indexes, func(x catalog.Index) bool { return x.ID == id }) {
			continue
		}
		if err := db.Store.DropSpace(ctx, e.IndexSpace(id)); err != nil {
			return err
		}
	}
	return nil
}

// repair deletes stale entries first, since one may hold the unique value that a missing
// entry needs.
func repair(ctx context.Context, db *core.DB, s *entity.Schema, indexes []*index.Index) error {
	digest, err := compareIndexes(ctx, db, s, indexes)
	if err != nil || digest == nil {
		return err
	}
	for _, x := range indexes {
		deleteStale := func(tx *core.Tx, findings []Finding) error {
			for _, f := range findings {
				tx.Delete(x.Space, f.Entry.Key)
			}
			return nil
		}
		entries := entryCheck{schema: s, index: x, digest: digest}
		if _, err := (inspection{db: db, space: x.Space, check: entries.run, repair: deleteStale}).run(ctx); err != nil {
			return err
		}
	}

	addMissing := func(tx *core.Tx, findings []Finding) error {
		for _, f := range findings {
			if f.Fault != MissingEntry {
				continue
			}
			if err := tx.AddToIndex(ctx, s, f.index, []stores.Key{{Space: s.Name, Bytes: f.Entry.Key}}); err != nil {
				return err
			}
		}
		return nil
	}
	records := recordCheck{db: db, schema: s, indexes: indexes, digest: digest}
	_, err = inspection{db: db, space: s.Name, check: records.run, repair: addMissing}.run(ctx)
	return err
}
