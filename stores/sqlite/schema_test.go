package sqlite_test

import (
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
)

func TestReadsOfAnEmptySpaceGoOnWhileTablesAreCreated(t *testing.T) {
	store := servertest.Open(t, "sqlite:"+filepath.Join(t.TempDir(), "app.db"), stores.Options{})
	var readers sync.WaitGroup
	var done atomic.Bool
	for range 4 {
		readers.Go(func() {
			for !done.Load() {
				if n, err := store.Count(t.Context(), stores.Range{Space: "empty"}); n != 0 || err != nil {
					t.Errorf("got %d entries and error %v, want none", n, err)
					return
				}
			}
		})
	}
	for i := range 80 {
		if err := store.Commit(t.Context(), &stores.Batch{Writes: []stores.Write{{Space: fmt.Sprint("s", i), Key: []byte("k")}}}); err != nil {
			t.Error(err)
		}
	}
	done.Store(true)
	readers.Wait()
}
