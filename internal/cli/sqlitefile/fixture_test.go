package sqlitefile_test

import (
	"database/sql"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/cli/sqlitefile"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// database makes a file by some statements, and leaves it open.
func database(t *testing.T, statements string) (*sql.DB, string) {
	path := filepath.Join(t.TempDir(), "shop #1 100%.sqlite")
	db := must(sql.Open("sqlite", path+"?_pragma=synchronous(0)"))
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { db.Close() })
	must(db.ExecContext(t.Context(), statements))
	return db, path
}

// imported is a store that a database was imported into.
type imported struct {
	store  stores.Store
	db     *mapper.DB
	report string
}

func tryImport(t *testing.T, source *sqlitefile.Source, opts dump.Options) (imported, error) {
	store := mock.NewStore()
	if _, err := dump.ImportFrom(t.Context(), core.New(store), source, opts); err != nil {
		return imported{}, err
	}
	var report strings.Builder
	check(source.Report().Print(&report))
	return imported{store: store, db: must(mapper.New(t.Context(), store)), report: report.String()}, nil
}

func importSQL(t *testing.T, statements string) imported {
	_, path := database(t, statements)
	return must(tryImport(t, &sqlitefile.Source{Path: path}, dump.Options{}))
}

func (im imported) catalog(t *testing.T) untyped.Catalog {
	return must(untyped.Load(t.Context(), core.New(im.store)))
}

// records returns an entity's as JSON.
func (im imported) records(t *testing.T, entity string) (lines []string) {
	e := must(im.catalog(t).Find(entity))
	_, err := im.store.Scan(t.Context(), []stores.Range{{Space: entity}}, func(_ int, stored stores.Entry) (bool, error) {
		lines = append(lines, string(must(jsondoc.Append(nil, e.Type, must(e.Open(stored))))))
		return true, nil
	})
	check(err)
	return lines
}

// says checks that the report has some texts, whatever the blanks in them.
func (im imported) says(t *testing.T, texts ...string) {
	t.Helper()
	var lines []string
	for line := range strings.Lines(im.report) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	for _, text := range texts {
		if !strings.Contains(strings.Join(lines, "\n"), text) {
			t.Errorf("the report lacks %q:\n%s", text, im.report)
		}
	}
}

func (im imported) holds(t *testing.T, entity string, want ...string) {
	t.Helper()
	if got, want := strings.Join(im.records(t, entity), "\n"), strings.Join(want, "\n"); got != want {
		t.Errorf("%s has\n%s\nwant\n%s", entity, got, want)
	}
}

func (im imported) verifies(t *testing.T, dangling int) {
	t.Helper()
	if problems := must(im.db.Verify(t.Context())); len(problems) != dangling {
		t.Errorf("Verify found %v", problems)
	}
}
