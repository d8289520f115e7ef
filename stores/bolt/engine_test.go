package bolt

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/kvmap/kvmap/stores"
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

// Open lets go of the lock between inspecting a file and opening it to write.
func TestAnotherProcessMayWriteInTheMidstOfOpen(t *testing.T) {
	path := filepath.Join(t.TempDir(), "test.db")
	must := func(e *engine, err error) *engine {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return e
	}
	rewrite := func(e *engine, count int) {
		t.Helper()
		var writes []*stores.Write
		for i := range count {
			writes = append(writes, &stores.Write{Space: "s", Key: fmt.Appendf(nil, "%08d", i), Value: make([]byte, 200)})
		}
		must(e, errors.Join(e.Update(func(txn embedded.Txn) error { return txn.Apply(writes) }, func() {}), e.Close()))
	}
	rewrite(must(openFile(path, false)), 1000)
	inspected := must(openInspected(path, false))
	must(inspected, inspected.Close())
	for _, count := range []int{1000, 100, 100} {
		rewrite(must(openFile(path, false)), count)
	}
	rewrite(must(openToWrite(path, inspected.layout)), 1000)
}
