package migration_test

import (
	"slices"
	"testing"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/migration"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

type appliedStep struct {
	Number int `kv:"key"`
	Name   string
}

// withSteps returns a store that has had some steps, and has some users.
func withSteps(t *testing.T, users int, names ...string) *mapper.DB {
	t.Helper()
	db := seed(t, mock.NewStore(), users)
	history, err := mapper.Register[appliedStep, int](t.Context(), db, mapper.Tag("_", "entity="+entity.History))
	ok(t, err)
	for i, name := range names {
		ok(t, history.Insert(t.Context(), &appliedStep{Number: i + 1, Name: name}))
	}
	return db
}

func exportOf(t *testing.T, db *mapper.DB) *migration.Migrated {
	t.Helper()
	all, err := untyped.Load(t.Context(), coreOf(db))
	ok(t, err)
	m := &migration.Migrated{History: migration.History{}, Retired: migration.Retired{"carts": "dropped it"}}
	for _, e := range all {
		m.Schemas = append(m.Schemas, untyped.Declaration(e.Entity))
	}
	history, err := all.Find(entity.History)
	ok(t, err)
	ok(t, history.Each(t.Context(), func(d untyped.Document) error {
		m.Steps = append(m.Steps, untyped.Document{Key: slices.Clone(d.Key), Value: slices.Clone(d.Value)})
		return m.History.Add(history.Type, d)
	}))
	return m
}

func TestCanImport(t *testing.T) {
	exported := exportOf(t, withSteps(t, 0, "a", "b"))
	otherSchema := withSteps(t, 0, "a")
	_, err := mapper.Register[oldUser, int64](t.Context(), otherSchema, mapper.Tag("Town", "index"))
	ok(t, err)
	cases := map[string]struct {
		db   *mapper.DB
		want error
	}{
		"same steps":                  {withSteps(t, 1, "a", "b"), nil},
		"fewer steps and no records":  {withSteps(t, 0, "a"), nil},
		"fewer steps and records":     {withSteps(t, 1, "a"), errs.ErrSchema},
		"fewer steps, another schema": {otherSchema, errs.ErrSchema},
		"other steps":                 {withSteps(t, 0, "z"), errs.ErrSchema},
		"more steps":                  {withSteps(t, 0, "a", "b", "c"), errs.ErrSchema},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { fails(t, migration.CanImport(t.Context(), coreOf(c.db), exported), c.want) })
	}
}

func TestImportStepsAddsWhatTheStoreLacks(t *testing.T) {
	exported := exportOf(t, withSteps(t, 0, "a", "b", "c"))
	db := coreOf(withSteps(t, 0, "a"))
	for _, want := range []int{2, 0} {
		added, err := migration.ImportSteps(t.Context(), db, exported)
		ok(t, err)
		equal(t, added, want)
	}
	history, err := migration.ReadHistory(t.Context(), db)
	ok(t, err)
	equal(t, history.String(), `the steps up to number 3, "c"`)
	retired, err := migration.RetiredNames(t.Context(), db)
	ok(t, err)
	equal(t, retired, exported.Retired)
}

func TestHalfDoneStepStopsExportAndImport(t *testing.T) {
	db := withSteps(t, 1, "a")
	exported := exportOf(t, db)
	ok(t, begin(t, db).Once(t.Context(), "x", noWrite))
	_, err := migration.RetiredNames(t.Context(), coreOf(db))
	fails(t, err, errs.ErrSchema)
	fails(t, migration.CanImport(t.Context(), coreOf(db), exported), errs.ErrSchema)
}
