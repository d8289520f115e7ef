package sqlite_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/sqlite"
)

func TestWritesDoNotPauseForALongSnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := newPath(t)
		store := open(t, path)
		must(t, store.Commit(t.Context(), put("a")))
		snapshot, err := stores.OpenSnapshot(t.Context(), store)
		must(t, err)
		time.Sleep(time.Second)
		began := time.Now()
		for round := range 20 {
			rewrite(t, store, round)
		}
		if waited := time.Since(began); waited > 0 { // on the bubble's clock
			t.Errorf("writes waited %v", waited)
		}
		if n, err := snapshot.Count(t.Context(), stores.Range{Space: "users"}); n != 1 || err != nil {
			t.Errorf("the snapshot counts %d (%v), want 1", n, err)
		}
		must(t, snapshot.Close())
		time.Sleep(3 * time.Second)
		if size := sizeOf(t, path+"-wal"); size > 0 {
			t.Errorf("after the snapshot, the WAL has %d MiB", size>>20)
		}
	})
}

func TestSnapshotsLeaveTheApplicationAConnection(t *testing.T) {
	db := openDB(t, newPath(t))
	db.SetMaxOpenConns(2)
	store, err := sqlite.New(t.Context(), db, sqlite.Config{})
	must(t, err)
	_, err = stores.OpenSnapshot(t.Context(), store)
	must(t, err)
	if _, err := stores.OpenSnapshot(t.Context(), store); !errors.Is(err, stores.ErrNoSnapshots) {
		t.Errorf("a second snapshot: got %v, want ErrNoSnapshots", err)
	}
	must(t, store.Commit(t.Context(), put("a")))
	must(t, store.Close())
	if n := db.Stats().InUse; n != 0 {
		t.Errorf("the closed store holds %d connections", n)
	}
}
