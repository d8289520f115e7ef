package sqlite_test

import (
	"database/sql"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/sqlite"
)

func execute(t *testing.T, db *sql.DB, statements string) {
	t.Helper()
	_, err := db.Exec(statements)
	must(t, err)
}

func sizeOf(t *testing.T, path string) int64 {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	return info.Size()
}

func TestCompactWaitsForTheLock(t *testing.T) {
	path := newPath(t)
	must(t, open(t, path).Commit(t.Context(), put("a")))
	tx, err := openDB(t, path+"?_txlock=immediate").Begin()
	must(t, err)
	time.AfterFunc(200*time.Millisecond, func() { _ = tx.Rollback() })
	must(t, sqlite.Compact(t.Context(), "sqlite:"+path))
}

func TestCompactWaitsForAReaderThatKeepsTheFileFromShrinking(t *testing.T) {
	path := newPath(t)
	store := open(t, path)
	b := put("large")
	b.Writes[0].Value = make([]byte, 1<<20)
	must(t, errors.Join(store.Commit(t.Context(), b), store.DropSpace(t.Context(), "users")))
	tx, err := openDB(t, path).Begin()
	must(t, err)
	must(t, tx.QueryRow("SELECT count(*) FROM sqlite_schema").Scan(new(int)))
	time.AfterFunc(200*time.Millisecond, func() { _ = tx.Rollback() })
	must(t, sqlite.Compact(t.Context(), "sqlite:"+path))
	if size := sizeOf(t, path) + sizeOf(t, path+"-wal"); size > 64<<10 {
		t.Errorf("an empty store takes %d bytes", size)
	}
}

func TestUpkeepKeepsTheApplicationsRowids(t *testing.T) {
	path := newPath(t)
	must(t, open(t, path).Commit(t.Context(), put("a")))
	db := openDB(t, path)
	execute(t, db, "CREATE TABLE notes (body); INSERT INTO notes (rowid, body) VALUES (7, 'seven')")

	err := sqlite.Compact(t.Context(), "sqlite:"+path)
	if !errors.Is(err, stores.ErrInvalid) || !strings.Contains(err.Error(), "notes") {
		t.Errorf("got %v, want an ErrInvalid that names the table", err)
	}
	wantNumber(t, db, "SELECT rowid FROM notes", 7)

	backup := newPath(t)
	must(t, sqlite.Backup(t.Context(), "sqlite:"+path, backup))
	wantNumber(t, openDB(t, backup), "SELECT rowid FROM notes", 7)
}

func TestCompactTakesTablesWhoseRowsKeepTheirIdentity(t *testing.T) {
	path := newPath(t)
	must(t, open(t, path+"?namespace=Other").Commit(t.Context(), put("a")))
	db := openDB(t, path)
	execute(t, db, `CREATE TABLE orders (id integer PRIMARY KEY AUTOINCREMENT, body);
		CREATE TABLE pairs (a, b, PRIMARY KEY (a, b)) WITHOUT ROWID;
		CREATE VIRTUAL TABLE words USING fts5 (body);
		CREATE VIEW bodies AS SELECT body FROM orders;
		INSERT INTO orders (id) VALUES (7);
		INSERT INTO words (rowid, body) VALUES (8, 'eight');
		PRAGMA user_version = 9`)
	must(t, sqlite.Compact(t.Context(), "sqlite:"+path))
	wantNumber(t, db, "SELECT rowid FROM orders", 7)
	wantNumber(t, db, "SELECT rowid FROM words WHERE words MATCH 'eight'", 8)
	wantNumber(t, db, "PRAGMA user_version", 9)
}
