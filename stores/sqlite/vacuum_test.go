package sqlite_test

import (
	"testing"

	"github.com/kvmap/kvmap/stores/sqlite"
)

func TestVacuumTakesAnyTable(t *testing.T) {
	path := newPath(t)
	db := openDB(t, path)
	execute(t, db, "CREATE TABLE notes (body); INSERT INTO notes VALUES (zeroblob(100000)), ('kept'); DELETE FROM notes WHERE rowid = 1")
	must(t, sqlite.Vacuum(t.Context(), "sqlite:"+path))
	wantNumber(t, db, "SELECT count(*) FROM notes", 1)
	wantNumber(t, db, "PRAGMA freelist_count", 0)
}
