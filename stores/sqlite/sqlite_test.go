package sqlite_test

import (
	"bytes"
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
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/internal/testing/servertest"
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

func put(key string) *stores.Batch {
	return &stores.Batch{Writes: []stores.Write{{Space: "users", Key: []byte(key), Value: []byte("value")}}}
}

func wantNumber(t *testing.T, db *sql.DB, query string, want int) {
	t.Helper()
	var got int
	if err := db.QueryRow(query).Scan(&got); err != nil || got != want {
		t.Errorf("%s: got %d and error %v, want %d", query, got, err, want)
	}
}

func TestNewFilesAreForTheirOwnerAlone(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no permission bits")
	}
	path := filepath.Join(t.TempDir(), "a %41#b.db")
	must(t, open(t, path).Commit(t.Context(), put("a")))
	for _, suffix := range []string{"", "-wal", "-shm"} {
		info, err := os.Stat(path + suffix)
		must(t, err)
		if info.Mode() != 0o600 {
			t.Errorf("%s has the mode %v", info.Name(), info.Mode())
		}
	}
}

func TestOpenRefusesWhatIsNoDatabase(t *testing.T) {
	missing := newPath(t)
	text := newPath(t)
	content := bytes.Repeat([]byte("someone's notes\n"), 100)
	must(t, os.WriteFile(text, content, 0o600))
	for _, c := range []struct {
		path     string
		readOnly bool
		want     error
	}{
		{"", false, stores.ErrInvalid}, {":memory:", false, stores.ErrInvalid}, {missing + "?namespace=a.b", false, stores.ErrInvalid},
		{missing + "?driver=sqlite4", false, stores.ErrInvalid},
		{missing, true, fs.ErrNotExist}, {text, false, stores.ErrCorrupt}, {text, true, stores.ErrCorrupt},
	} {
		if _, err := stores.Open(t.Context(), "sqlite:"+c.path, stores.Options{ReadOnly: c.readOnly}); !errors.Is(err, c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	if after, err := os.ReadFile(text); !bytes.Equal(after, content) {
		t.Errorf("the file was changed, or %v", err)
	}
}

func TestDatabaseThatCanLoseCommitsNeedsRelaxed(t *testing.T) {
	for dsn, setting := range map[string]string{newPath(t) + "?_pragma=synchronous(OFF)": "synchronous", ":memory:": "journal_mode"} {
		db := openDB(t, dsn)
		db.SetMaxOpenConns(1)
		if _, err := sqlite.New(t.Context(), db, sqlite.Config{}); !errors.Is(err, stores.ErrUnsupported) || !strings.Contains(err.Error(), setting) {
			t.Errorf("got %v, want an ErrUnsupported that names %s", err, setting)
		}
		store, err := sqlite.New(t.Context(), db, sqlite.Config{Relaxed: true})
		must(t, err)
		must(t, errors.Join(store.Commit(t.Context(), put("a")), store.Close()))
		wantNumber(t, db, `SELECT count(*) FROM "kvmap_default.users"`, 1)
	}
}

func TestMemoryDatabaseNeedsOneConnection(t *testing.T) {
	if _, err := sqlite.New(t.Context(), openDB(t, ":memory:"), sqlite.Config{Relaxed: true}); !errors.Is(err, stores.ErrInvalid) {
		t.Errorf("got %v, want ErrInvalid", err)
	}
}

func TestOnlyAPutCreatesATable(t *testing.T) {
	path := newPath(t)
	store := open(t, path)
	_, err := store.Count(t.Context(), stores.Range{Space: "users"})
	must(t, err)
	must(t, store.Commit(t.Context(), &stores.Batch{
		Checks: []stores.Check{{Kind: stores.Absent, Space: "users", Key: []byte("a")}},
		Writes: []stores.Write{{Space: "users", Key: []byte("a"), Delete: true}},
	}))
	wantNumber(t, openDB(t, path), "SELECT count(*) FROM sqlite_schema", 0)
}

func TestExpiredRowsAreSwept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := newPath(t)
		b := put("lasting")
		for i := range 2501 {
			b.Writes = append(b.Writes, stores.Write{Space: "users", Key: fmt.Append(nil, i), Expires: time.Now().Add(time.Second).UnixMilli()})
		}
		b.Writes[1].Expires += time.Hour.Milliseconds()
		must(t, open(t, path).Commit(t.Context(), b))
		time.Sleep(1500 * time.Millisecond)
		wantNumber(t, openDB(t, path), `SELECT count(*) FROM "kvmap_default.users"`, 2)
	})
}

// lock holds the write lock on a connection of its own, until unlock.
func lock(t *testing.T, path string) (unlock func()) {
	tx, err := openDB(t, path+"?_txlock=immediate").Begin()
	must(t, err)
	return func() { must(t, tx.Rollback()) }
}

func TestWaitForTheLockEndsWithTheContext(t *testing.T) {
	path := newPath(t)
	borrowed, err := sqlite.New(t.Context(), openDB(t, path+"?_busy_timeout=3600000"), sqlite.Config{})
	must(t, err)
	defer borrowed.Close()
	for _, store := range []stores.Store{open(t, path), borrowed} {
		must(t, store.DropSpace(t.Context(), "users"))
		unlock := lock(t, path)
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		for _, err := range []error{store.Commit(ctx, put("refused")), store.DropSpace(ctx, "users")} {
			if !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, stores.ErrUnknownOutcome) {
				t.Errorf("got %v, want only the context's error", err)
			}
		}
		time.AfterFunc(120*time.Millisecond, unlock)
		must(t, store.Commit(t.Context(), put("patient")))
		wantNumber(t, openDB(t, path), `SELECT count(*) FROM "kvmap_default.users"`, 1)
	}
}

func TestWaitingCommitsShareATransaction(t *testing.T) {
	const writers = 64
	path := newPath(t)
	store := open(t, path)
	db := openDB(t, path)
	must(t, store.Commit(t.Context(), put("first")))
	time.AfterFunc(100*time.Millisecond, lock(t, path))
	var wg sync.WaitGroup
	for i := range writers {
		wg.Go(func() {
			if err := store.Commit(t.Context(), put(fmt.Sprint(i))); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	wantNumber(t, db, `SELECT count(*) FROM "kvmap_default.users"`, writers+1)
	var busy, pages, moved int
	must(t, db.QueryRow("PRAGMA wal_checkpoint").Scan(&busy, &pages, &moved))
	if pages >= writers {
		t.Errorf("the log has %d pages, and %d lone commits would write two each", pages, writers)
	}
}

func TestFullDatabaseFailsOnlyTheCommitThatDoesNotFit(t *testing.T) {
	db := openDB(t, newPath(t)+"?_pragma=max_page_count(50)")
	store, err := sqlite.New(t.Context(), db, sqlite.Config{})
	must(t, err)
	defer store.Close()
	b := put("small")
	b.Writes = append(b.Writes, stores.Write{Space: "users", Key: []byte("large"), Value: make([]byte, 1<<20)})
	if err := store.Commit(t.Context(), b); err == nil || errors.Is(err, stores.ErrUnknownOutcome) {
		t.Errorf("got %v, want a certain failure", err)
	}
	must(t, store.Commit(t.Context(), put("a")))
	wantNumber(t, db, `SELECT count(*) FROM "kvmap_default.users"`, 1)
}
