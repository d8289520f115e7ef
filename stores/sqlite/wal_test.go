package sqlite_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/stores"
)

// rewrite adds a mebibyte to the WAL, and nothing to the data.
func rewrite(t *testing.T, store stores.Store, round int) {
	t.Helper()
	b := put("large")
	b.Writes[0].Value = make([]byte, 1<<20+round%2)
	must(t, store.Commit(t.Context(), b))
}

func TestOverlappingReadsDoNotGrowTheWALWithoutBound(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds to fill the WAL")
	}
	synctest.Test(t, func(t *testing.T) {
		const readTime = 40 * time.Millisecond
		path := newPath(t)
		store := open(t, path)
		must(t, store.Commit(t.Context(), put("a")))
		var readers sync.WaitGroup
		var done atomic.Bool
		defer readers.Wait()
		defer done.Store(true)
		for range 2 {
			readers.Go(func() {
				for !done.Load() {
					_, err := store.Scan(t.Context(), []stores.Range{{Space: "users", Limit: 1}}, func(int, stores.Entry) (bool, error) {
						time.Sleep(readTime)
						return true, nil
					})
					if err != nil {
						t.Error(err)
						return
					}
				}
			})
			time.Sleep(readTime / 2)
		}
		for round := range 50 {
			rewrite(t, store, round)
			if size := sizeOf(t, path+"-wal"); size > 20<<20 {
				t.Fatalf("the WAL has %d MiB after %d commits", size>>20, round+1)
			}
			time.Sleep(readTime / 8)
		}
	})
}

func TestTheWALShrinksAfterALongReadThatWritesOutlasted(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds to fill the WAL")
	}
	synctest.Test(t, func(t *testing.T) {
		path := newPath(t)
		store := open(t, path)
		must(t, store.Commit(t.Context(), put("a")))
		tx, err := openDB(t, path).Begin()
		must(t, err)
		must(t, tx.QueryRow("SELECT count(*) FROM sqlite_schema").Scan(new(int)))
		began := time.Now()
		for round := range 24 {
			rewrite(t, store, round)
		}
		if waited := time.Since(began); waited > time.Second { // on the bubble's clock
			t.Errorf("writes waited %v for a reader that does not end", waited)
		}
		must(t, tx.Rollback())
		time.Sleep(3 * time.Second)
		if size := sizeOf(t, path+"-wal"); size > 0 {
			t.Errorf("the WAL of an idle store has %d MiB", size>>20)
		}
	})
}
