package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/tag"
	"github.com/kvmap/kvmap/internal/txn"
)

// Retired says, by their names, what became of the entities that steps took away.
type Retired map[string]string

// Retired returns what an export must carry beside the applied steps. While a step
// is half done it returns ErrSchema, since no steps describe the records.
func (c Catalog) Retired(ctx context.Context) (Retired, error) {
	if len(c) == 0 {
		return nil, nil
	}
	db := c[0].binding.db
	if err := db.mustBeBetweenSteps(ctx, "store"); err != nil {
		return nil, err
	}
	all, err := catalog.All(ctx, db.store)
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
	Steps   []Document
	Schemas []*catalog.Entity
	Retired Retired
}

// CanImport returns ErrSchema unless the store has had the steps of an export, or can
// take them. An import removes nothing, so it can only add steps to a store without
// records, whose schemas are not in the way.
func (db *DB) CanImport(ctx context.Context, m *Migrated) error {
	const remedy = "import into a new store, and if that cannot stay, copy it to this one"
	for name := range m.Retired {
		if err := tag.CheckEntity(name); err != nil {
			return err
		}
	}
	if err := db.mustBeBetweenSteps(ctx, "store"); err != nil {
		return err
	}
	if _, err := db.HasHistory(ctx); err != nil {
		return err
	}
	takes, err := db.takesHistory(ctx, m.History, nil)
	if err != nil || !takes {
		return err
	}
	own, err := db.history(ctx)
	if err != nil {
		return err
	}
	for key, name := range own {
		if m.History[key] != name {
			return errs.New(errs.ErrSchema, "the export's records have had %s, and the store has had %s: %s", m.History, own, remedy)
		}
	}
	all, err := catalog.All(ctx, db.store)
	if err != nil {
		return err
	}
	for _, e := range all {
		if e.Type != nil && m.outdates(e) {
			return errs.InRecord(e.Name, nil, errs.New(errs.ErrSchema, "the export's records have had %s, and the store's schema has not: %s", m.History, remedy))
		}
	}
	return nil
}

// outdates reports whether the export has retired a stored entity, or declares it otherwise.
func (m *Migrated) outdates(stored *catalog.Entity) bool {
	i := slices.IndexFunc(m.Schemas, func(e *catalog.Entity) bool { return e.Name == stored.Name })
	if i < 0 {
		return m.Retired[stored.Name] != ""
	}
	own, ownErr := json.Marshal((&Untyped{Entity: stored}).Declaration())
	exported, exportedErr := json.Marshal(m.Schemas[i])
	return ownErr != nil || exportedErr != nil || !bytes.Equal(own, exported)
}

// ImportSteps adds the steps and retired names of an export that the store lacks, and
// returns how many steps those were. Call it once the schemas are declared, and before
// any record is written. Like the schemas, they stay if the import fails.
func (db *DB) ImportSteps(ctx context.Context, m *Migrated) (int, error) {
	own, err := db.history(ctx)
	if err != nil {
		return 0, err
	}
	added := 0
	for _, step := range m.Steps {
		if _, has := own[string(step.Key)]; has {
			continue
		}
		if err := db.addStep(ctx, step); err != nil {
			return added, err
		}
		added++
	}
	for _, name := range slices.Sorted(maps.Keys(m.Retired)) {
		if err := db.retire(ctx, name, m.Retired[name]); err != nil {
			return added, err
		}
	}
	return added, db.markUsed(ctx)
}

func (db *DB) addStep(ctx context.Context, step Document) error {
	all, err := db.Catalog(ctx)
	if err != nil {
		return err
	}
	history, err := all.Find(HistoryEntity)
	if err != nil {
		return err
	}
	_, err = history.Put(ctx, step.Value, false)
	return err
}

// retire marks the name of an entity that the store does not have.
func (db *DB) retire(ctx context.Context, name, gone string) error {
	return db.editor().Run(ctx, func(tx *txn.Tx) error {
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
