package dump_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

type fare struct {
	_     struct{} `kv:"entity=fares"`
	ID    int      `kv:"key"`
	Price int
}

type draft struct {
	_  struct{} `kv:"entity=drafts"`
	ID int      `kv:"key"`
}

var fareSteps = []migrate.Step{
	{Name: "drop drafts", Run: func(ctx context.Context, m *migrate.Migration) error { return m.DropEntity(ctx, "drafts") }},
	{Name: "cents", Run: func(ctx context.Context, m *migrate.Migration) error {
		return migrate.Transform(ctx, m, func(old, next *fare) error {
			next.Price = 100 * old.Price
			return nil
		})
	}},
}

func dbOf(t *testing.T, store stores.Store) *mapper.DB {
	return must[*mapper.DB](t)(mapper.New(t.Context(), store))
}

func faresIn(t *testing.T, store stores.Store) *mapper.Collection[fare, int] {
	return must[*mapper.Collection[fare, int]](t)(mapper.Register[fare, int](t.Context(), dbOf(t, store)))
}

// faresAfter returns a store with fares of 12 euros under some keys, after n steps.
func faresAfter(t *testing.T, n int, keys ...int) *mock.Store {
	store := mock.NewStore()
	must[any](t)(mapper.Register[draft, int](t.Context(), dbOf(t, store)))
	fares := faresIn(t, store)
	for _, key := range keys {
		must[any](t)(nil, fares.Put(t.Context(), &fare{ID: key, Price: 12}))
	}
	must[any](t)(nil, migrate.Run(t.Context(), dbOf(t, store), fareSteps[:n]))
	return store
}

func exportOf(t *testing.T, store stores.Store, names ...string) (string, error) {
	var export strings.Builder
	err := dump.Export(t.Context(), &export, must[untyped.Catalog](t)(untyped.Load(t.Context(), core.New(store))), names...)
	return export.String(), err
}

func importReplacing(t *testing.T, store stores.Store, export string) error {
	_, err := dump.Import(t.Context(), core.New(store), strings.NewReader(export), dump.Options{Replace: true})
	return err
}

// inCents starts the latest program, and checks that each of n fares is converted once.
func inCents(t *testing.T, store stores.Store, n int) {
	t.Helper()
	must[any](t)(nil, migrate.Run(t.Context(), dbOf(t, store), fareSteps))
	fares := must[[]*fare](t)(faresIn(t, store).Where(mapper.Eq("Price", 1200)).List(t.Context()))
	if all := must[int](t)(faresIn(t, store).Where().Count(t.Context())); len(fares) != n || all != n {
		t.Errorf("%d of %d fares are in cents, want %d", len(fares), all, n)
	}
	if _, err := mapper.Register[draft, int](t.Context(), dbOf(t, store)); !errors.Is(err, mapper.ErrSchema) {
		t.Errorf("an old program got %v for a dropped entity", err)
	}
}

func TestAnExportIsRefusedByAStoreOfOtherSteps(t *testing.T) {
	for name, c := range map[string]struct {
		from, to int
		keys     []int
	}{
		"a backup from before the first step": {0, 2, []int{1}},
		"a backup from before the last step":  {1, 2, []int{1}},
		"an empty store that is ahead":        {0, 2, nil},
		"a store that is behind":              {2, 1, []int{2}},
		"an empty store with old schemas":     {2, 0, nil},
	} {
		for _, names := range [][]string{nil, {"fares"}} {
			t.Run(name, func(t *testing.T) {
				to := faresAfter(t, c.to, c.keys...)
				err := importReplacing(t, to, must[string](t)(exportOf(t, faresAfter(t, c.from, 1), names...)))
				if !errors.Is(err, mapper.ErrSchema) {
					t.Errorf("got %v, want ErrSchema", err)
				}
				inCents(t, to, len(c.keys))
			})
		}
	}
}

func TestExportsOfDifferentStepsAreNotImportedTogether(t *testing.T) {
	both := must[string](t)(exportOf(t, faresAfter(t, 1, 1))) + must[string](t)(exportOf(t, faresAfter(t, 2, 2)))
	if err := importReplacing(t, mock.NewStore(), both); !errors.Is(err, mapper.ErrSchema) {
		t.Errorf("got %v, want ErrSchema", err)
	}
}

func TestAnExportCarriesItsStepsAndRetiredNamesWhereverItIsKilled(t *testing.T) {
	for _, names := range [][]string{nil, {"fares"}} {
		export := must[string](t)(exportOf(t, faresAfter(t, 2, 1), names...))
		for nth, killed := 1, true; killed; nth++ {
			to := mock.NewStore()
			dying := to.Reopen()
			dying.On(mock.Commit).WithBookkeeping().Nth(nth).Always().Fail(mock.ErrInjected)
			killed = importReplacing(t, dying, export) != nil
			if must[int](t)(to.Count(t.Context(), stores.Range{Space: "fares"})) > 0 {
				inCents(t, to, 1)
			}
			must[any](t)(nil, importReplacing(t, to, export))
			inCents(t, to, 1)
		}
	}
}

func TestAStoreWithAHalfDoneStepIsNeitherExportedNorImportedInto(t *testing.T) {
	store := faresAfter(t, 1, 1)
	export := must[string](t)(exportOf(t, store))
	failure := errors.New("no")
	halfDone := migrate.Step{Name: "cents", Run: func(ctx context.Context, m *migrate.Migration) error {
		return errors.Join(fareSteps[1].Run(ctx, m), failure)
	}}
	if err := migrate.Run(t.Context(), dbOf(t, store), []migrate.Step{fareSteps[0], halfDone}); !errors.Is(err, failure) {
		t.Fatal(err)
	}
	if _, err := exportOf(t, store); !errors.Is(err, mapper.ErrSchema) {
		t.Errorf("the export gave %v, want ErrSchema", err)
	}
	if err := importReplacing(t, store, export); !errors.Is(err, mapper.ErrSchema) {
		t.Errorf("the import gave %v, want ErrSchema", err)
	}
	inCents(t, store, 1)
}
