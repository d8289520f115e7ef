package sqlite_test

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/kvmap/kvmap/internal/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/sqlite"
	"github.com/kvmap/kvmap/stores/storetest"
)

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "app.db") }

func open(t testing.TB, path string) stores.Store {
	t.Helper()
	return servertest.Open(t, "sqlite:"+path, stores.Options{})
}

func openDB(t testing.TB, dsn string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite", dsn)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) stores.Store { return open(t, newPath(t)) })
}

func TestConformanceOnTheApplicationsOnlyConnection(t *testing.T) {
	storetest.Run(t, func(t *testing.T) stores.Store {
		db := openDB(t, newPath(t))
		db.SetMaxOpenConns(1)
		store, err := sqlite.New(t.Context(), db, sqlite.Config{Namespace: "App"})
		must(t, err)
		return store
	})
}
