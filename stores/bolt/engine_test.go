package bolt

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/kvmap/kvmap/stores/internal/embedded"
)

// UseSmallMap makes the files that a test opens outgrow their maps early.
func UseSmallMap(t *testing.T) {
	usual := initialMap
	initialMap = 0
	t.Cleanup(func() { initialMap = usual })
}

func TestATransactionWhoseSyncFailedIsNeverRead(t *testing.T) {
	e, err := openFile(filepath.Join(t.TempDir(), "test.db"), false)
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	current, err := e.Snapshot()
	if err != nil {
		t.Fatal(err)
	}
	defer current.Release()

	// The state of a commit that has written its meta page and is syncing it.
	e.writing.Lock()
	e.unsynced.Store(int64(current.(snapshot).tx.ID()))
	failure := errors.New("sync failed")
	go func() {
		e.failure = failure
		e.writing.Unlock()
	}()
	if _, err := e.Snapshot(); !errors.Is(err, failure) {
		t.Errorf("a snapshot gave %v", err)
	}
	if err := e.Update(func(embedded.Txn) error { return nil }, nil); !errors.Is(err, failure) {
		t.Errorf("a later write gave %v", err)
	}
}
