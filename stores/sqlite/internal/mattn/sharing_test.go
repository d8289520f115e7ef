//go:build cgo

package mattn

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	_ "github.com/mattn/go-sqlite3"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/sqlite"
	"github.com/kvmap/kvmap/stores/storetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "app.db") }

func urlOf(path string) string { return "sqlite:" + path + "?driver=sqlite3" }

func openDB(t *testing.T, dsn string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite3", dsn)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func borrow(t *testing.T, db *sql.DB) stores.Store {
	t.Helper()
	store, err := sqlite.New(t.Context(), db, sqlite.Config{})
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

func put(n int) *stores.Batch {
	return &stores.Batch{Writes: []stores.Write{{Space: "users", Key: fmt.Append(nil, n), Value: make([]byte, 500)}}}
}

func wantRow(t *testing.T, db *sql.DB, query, want string) {
	t.Helper()
	var got string
	must(t, db.QueryRow(query).Scan(&got))
	if got != want {
		t.Errorf("%s: got %s, want %s", query, got, want)
	}
}

func TestConformanceOnTheApplicationsDatabase(t *testing.T) {
	storetest.Run(t, func(t *testing.T) stores.Store { return borrow(t, openDB(t, newPath(t))) })
}

func TestConformanceByURL(t *testing.T) {
	storetest.Run(t, func(t *testing.T) stores.Store { return servertest.Open(t, urlOf(newPath(t)), stores.Options{}) })
}

func TestAURLWithoutADriverIsRefusedBeforeTheFileIsTouched(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("locks belong to a handle, so two copies of SQLite see each other's")
	}
	path := newPath(t)
	url := "sqlite:" + path
	_, writing := stores.Open(t.Context(), url, stores.Options{})
	_, reading := stores.Open(t.Context(), url, stores.Options{ReadOnly: true})
	for _, err := range []error{writing, reading, sqlite.Backup(t.Context(), url, newPath(t)), sqlite.Compact(t.Context(), url)} {
		if !errors.Is(err, stores.ErrInvalid) || !strings.Contains(err.Error(), "driver=sqlite3") {
			t.Errorf("got %v, want an ErrInvalid that names driver=sqlite3", err)
		}
	}
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the file was created, or %v", err)
	}
}

func TestAFileOfItsOwnCanStayOnThePureGoDriver(t *testing.T) {
	store := servertest.Open(t, "sqlite:"+newPath(t)+"?driver=sqlite", stores.Options{})
	must(t, store.Commit(t.Context(), put(1)))
}

func TestASharedFileStaysWholeWhicheverOpensItFirst(t *testing.T) {
	const rows = 100
	byURL := func(t *testing.T, path string, _ *sql.DB) stores.Store {
		return servertest.Open(t, urlOf(path), stores.Options{})
	}
	byNew := func(t *testing.T, _ string, db *sql.DB) stores.Store { return borrow(t, db) }
	for name, open := range map[string]func(*testing.T, string, *sql.DB) stores.Store{"URL": byURL, "New": byNew} {
		for _, applicationFirst := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", application first: ", applicationFirst), func(t *testing.T) {
				path := newPath(t)
				db := openDB(t, path+"?_busy_timeout=60000")
				createTable := sync.OnceFunc(func() {
					_, err := db.Exec("CREATE TABLE orders (id INTEGER PRIMARY KEY, body BLOB)")
					must(t, err)
				})
				if applicationFirst {
					createTable()
				}
				store := open(t, path, db)
				createTable()

				var writers sync.WaitGroup
				repeat := func(times int, call func(n int) error) {
					writers.Go(func() {
						for n := range times {
							if err := call(n); err != nil {
								t.Error(err)
								return
							}
						}
					})
				}
				repeat(rows, func(n int) error { return store.Commit(t.Context(), put(n)) })
				repeat(rows, func(int) error {
					_, err := db.Exec("INSERT INTO orders (body) VALUES (zeroblob(500))")
					return err
				})
				repeat(2, func(int) error { return sqlite.Backup(t.Context(), urlOf(path), newPath(t)) })
				repeat(2, func(int) error { return sqlite.Compact(t.Context(), urlOf(path)) })
				writers.Wait()
				must(t, errors.Join(store.Close(), db.Close()))

				db = openDB(t, path)
				wantRow(t, db, "PRAGMA integrity_check", "ok")
				wantRow(t, db, "SELECT count(*) FROM orders", fmt.Sprint(rows))
				wantRow(t, db, `SELECT count(*) FROM "kvmap_default.users"`, fmt.Sprint(rows))
			})
		}
	}
}

// This driver's own wait for a lock cannot be interrupted.
func TestWaitForTheLockEndsWithTheContext(t *testing.T) {
	path := newPath(t)
	store := borrow(t, openDB(t, path+"?_busy_timeout=3600000"))
	tx, err := openDB(t, path+"?_txlock=immediate").Begin()
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if err := store.Commit(ctx, put(1)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the context's error", err)
	}
	must(t, tx.Rollback())
	must(t, store.Commit(t.Context(), put(1)))
}

func TestCommitsAreSyncedAndTheApplicationKeepsItsSettings(t *testing.T) {
	db := openDB(t, newPath(t))
	db.SetMaxOpenConns(1)
	store := borrow(t, db)
	must(t, store.Commit(t.Context(), put(1)))
	_, err := db.Exec(`CREATE TABLE levels (level);
		CREATE TRIGGER note AFTER INSERT ON "kvmap_default.users" BEGIN INSERT INTO levels SELECT * FROM pragma_synchronous; END`)
	must(t, err)
	must(t, store.Commit(t.Context(), put(2)))
	wantRow(t, db, "SELECT level FROM levels", "2")
	wantRow(t, db, "PRAGMA synchronous", "1")
	wantRow(t, db, "PRAGMA busy_timeout", "5000")
}

func TestDamageIsCorrupt(t *testing.T) {
	path := newPath(t)
	must(t, os.WriteFile(path, []byte(strings.Repeat("someone's notes\n", 100)), 0o600))
	if _, err := stores.Open(t.Context(), urlOf(path), stores.Options{}); !errors.Is(err, stores.ErrCorrupt) {
		t.Errorf("got %v, want ErrCorrupt", err)
	}
}
