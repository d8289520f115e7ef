package migration

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/tag"
	"github.com/kvmap/kvmap/internal/txn"
)

// Retired says, by their names, what became of the entities that steps took away.
type Retired map[string]string

// RetiredNames returns what an export must carry beside the applied steps. While a step
// is half done it returns ErrSchema, since no history describes the records.
func RetiredNames(ctx context.Context, db *core.DB) (Retired, error) {
	if err := RequireNoUnfinishedStep(ctx, db, "store"); err != nil {
		return nil, err
	}
	all, err := catalog.All(ctx, db.Store)
	if err != nil {
		return nil, err
	}
	retired := Retired{}
	for _, e := range all {
		if e.Gone != "" {
			retired[e.Name] = e.Gone
		}
	}
	return retired, nil
}

// Migrated is what an export says of the steps that its records have had.
type Migrated struct {
	History History
	// Steps are the records of History.
	Steps   []untyped.Document
	Schemas []*catalog.Entity
	Retired Retired
}

const importRemedy = "import into a new store, and if that cannot stay, copy it to this one"

// CanImport returns ErrSchema unless the store has had the steps of an export, or can
// adopt them. An import removes nothing, so it can only add steps to a store without
// records, whose schemas agree with the export's.
func CanImport(ctx context.Context, db *core.DB, m *Migrated) error {
	for name := range m.Retired {
		if err := tag.CheckEntity(name); err != nil {
			return err
		}
	}
	if err := RequireNoUnfinishedStep(ctx, db, "store"); err != nil {
		return err
	}
	if _, err := HasHistory(ctx, db); err != nil { // a copy may be replacing it
		return err
	}
	adopts, err := MustAdoptHistory(ctx, db, m.History, nil)
	if err != nil || !adopts {
		return err
	}
	if err := m.requireStepsOf(ctx, db); err != nil {
		return err
	}
	return m.requireSchemasOf(ctx, db)
}

// requireStepsOf returns ErrSchema if the store has had a step that the export has not.
func (m *Migrated) requireStepsOf(ctx context.Context, db *core.DB) error {
	own, err := ReadHistory(ctx, db)
	if err != nil {
		return err
	}
	for key, name := range own {
		if m.History[key] != name {
			return errs.New(errs.ErrSchema, "the export's records have had %s, and the store has had %s: %s",
				m.History, own, importRemedy)
		}
	}
	return nil
}

// requireSchemasOf returns ErrSchema if the export's steps may have changed one of the store's schemas.
func (m *Migrated) requireSchemasOf(ctx context.Context, db *core.DB) error {
	all, err := catalog.All(ctx, db.Store)
	if err != nil {
		return err
	}
	for _, e := range all {
		if e.Type != nil && m.differsFrom(e) {
			err := errs.New(errs.ErrSchema, "the export's records have had %s, and the store's schema has not: %s",
				m.History, importRemedy)
			return errs.InRecord(e.Name, nil, err)
		}
	}
	return nil
}

// differsFrom reports whether the export has retired a stored entity, or declares it otherwise.
func (m *Migrated) differsFrom(stored *catalog.Entity) bool {
	i := slices.IndexFunc(m.Schemas, func(e *catalog.Entity) bool { return e.Name == stored.Name })
	if i < 0 {
		return m.Retired[stored.Name] != ""
	}
	own, ownErr := json.Marshal(untyped.Declaration(stored))
	exported, exportedErr := json.Marshal(m.Schemas[i])
	return ownErr != nil || exportedErr != nil || !bytes.Equal(own, exported)
}

// ImportSteps adds the steps and retired names of an export that the store lacks, and
// returns how many steps it added, also with an error. Call it once the schemas are declared,
// and before any record is written. Like the schemas, they stay if the import fails.
func ImportSteps(ctx context.Context, db *core.DB, m *Migrated) (added int, _ error) {
	own, err := ReadHistory(ctx, db)
	if err != nil {
		return 0, err
	}
	for _, step := range m.Steps {
		if _, has := own[string(step.Key)]; has {
			continue
		}
		if err := addStep(ctx, db, step); err != nil {
			return added, err
		}
		added++
	}
	for _, name := range slices.Sorted(maps.Keys(m.Retired)) {
		if err := retire(ctx, db, name, m.Retired[name]); err != nil {
			return added, err
		}
	}
	return added, MarkUsed(ctx, db)
}

func addStep(ctx context.Context, db *core.DB, step untyped.Document) error {
	all, err := untyped.Load(ctx, db)
	if err != nil {
		return err
	}
	history, err := all.Find(entity.History)
	if err != nil {
		return err
	}
	_, err = history.Put(ctx, step.Value, false)
	return err
}

// retire marks the name of an entity, unless the store has that entity.
func retire(ctx context.Context, db *core.DB, name, gone string) error {
	return db.EditCatalog(ctx, func(tx *txn.Tx) error {
		loaded, err := catalog.Load(ctx, tx, name)
		if err != nil {
			return err
		}
		e := loaded[0]
		if e.Type != nil || e.Gone != "" {
			return nil
		}
		e.Gone = gone
		return catalog.Save(tx, e)
	})
}
