package bolt

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/kvmap/kvmap/internal/boltlimits"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/bolt/internal/memtable"
	"github.com/kvmap/kvmap/stores/internal/embedded"
)

// UseSmallMap makes the files that a test opens outgrow their maps early.
func UseSmallMap(t *testing.T) {
	usual := initialMap
	initialMap = 0
	t.Cleanup(func() { initialMap = usual })
}

// UseSmallTables makes a checkpoint follow every few commits, and take several steps.
func UseSmallTables(t *testing.T) { t.Cleanup(boltlimits.Lower()) }

// Pause holds up commits and the idle flush, and waits for the checkpoint. Until resume
// is called, the store's files are as a kill would leave them.
func (s *Store) Pause() (resume func()) {
	s.engine.writing.Lock()
	_ = s.engine.checkpointer.wait()
	return s.engine.writing.Unlock
}

// LoggedWrites returns how many writes the tables hold.
func (s *Store) LoggedWrites() int {
	current := s.engine.checkpointer.tables.Load()
	return current.active.Writes() + current.frozen.Writes()
}

// HoldFile keeps every checkpoint waiting until release is called.
func (s *Store) HoldFile(t *testing.T) (release func()) {
	tx, err := s.engine.file.db.Begin(true)
	if err != nil {
		t.Fatal(err)
	}
	return func() { _ = tx.Rollback() }
}

func TestATransactionWhoseSyncFailedIsNeverRead(t *testing.T) {
	e, err := openEngine(filepath.Join(t.TempDir(), "test.db"), false)
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	current, err := e.snapshot()
	if err != nil {
		t.Fatal(err)
	}
	defer current.Release()

	// The state of a commit that has written its meta page and is syncing it.
	e.file.syncing.Lock()
	e.file.unsynced.Store(int64(current.tx.ID()))
	failure := errors.New("sync failed")
	go func() {
		e.file.failure.Store(&failure)
		e.file.syncing.Unlock()
	}()
	if _, err := e.Snapshot(); !errors.Is(err, failure) {
		t.Errorf("a snapshot gave %v", err)
	}
	if err := e.Update(func(embedded.Txn) error { return nil }); !errors.Is(err, failure) {
		t.Errorf("a later write gave %v", err)
	}
}

// Open lets go of the lock between inspecting a file and opening it to write.
func TestAnotherProcessMayWriteInTheMidstOfOpen(t *testing.T) {
	path := filepath.Join(t.TempDir(), "test.db")
	must := func(f *file, err error) *file {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return f
	}
	rewrite := func(f *file, count int) {
		t.Helper()
		var writes []*stores.Write
		for i := range count {
			writes = append(writes, &stores.Write{Space: "s", Key: fmt.Appendf(nil, "%08d", i), Value: make([]byte, 200)})
		}
		commit := &txn{batches: [][]byte{memtable.Encode(writes)}, writes: count}
		must(f, errors.Join(f.update(commit.writeTo), f.close()))
	}
	rewrite(must(openFile(path, false)), 1000)
	inspected := must(openInspected(path, false))
	must(inspected, inspected.close())
	for _, count := range []int{1000, 100, 100} {
		rewrite(must(openFile(path, false)), count)
	}
	rewrite(must(openToWrite(path, inspected.layout)), 1000)
}
