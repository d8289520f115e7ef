package pebble_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/pebble"
	"github.com/kvmap/kvmap/stores/pebble/internal/pebblefs"
)

const memDir = "/store"

func useDisk(t *testing.T, disk vfs.FS) {
	pebblefs.Base = disk
	t.Cleanup(func() { pebblefs.Base = vfs.Default })
}

func TestAPowerCutKeepsEveryCommitThatReturned(t *testing.T) {
	disk := vfs.NewCrashableMem()
	random := rand.New(rand.NewPCG(1, 2))
	useDisk(t, disk)
	s := open(t, memDir)
	for n := range 20 {
		must(t, s.Commit(t.Context(), batch(n)))
		useDisk(t, disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: n % 2 * 50, RNG: random}))
		after := open(t, memDir)
		if got := batchesIn(t, after); got != n+1 {
			t.Fatalf("%d of %d batches survived", got, n+1)
		}
		must(t, after.Close())
	}
}

// Of the names in a directory that were not synced, any may be kept and any lost.
func TestAPowerCutDuringOpenLeavesAStoreThatOpens(t *testing.T) {
	disk := vfs.NewCrashableMem()
	random := rand.New(rand.NewPCG(1, 2))
	var mu sync.Mutex
	cuts := map[string]*vfs.MemFS{}
	useDisk(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		for i := 0; i < 32 && op.Kind == errorfs.OpFileSync; i++ {
			cut := disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50, RNG: random})
			cuts[cut.String()] = cut
		}
		return nil
	})))
	for range 2 {
		must(t, open(t, memDir).Close())
	}
	for _, cut := range cuts {
		useDisk(t, cut)
		must(t, open(t, memDir).Close())
	}
}

func TestOpenRemovesTheOldLogOnlyOnceThereIsANewOne(t *testing.T) {
	disk := vfs.NewMem()
	logs := func() []string {
		names, _ := disk.List(memDir)
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, ".log") })
	}
	useDisk(t, disk)
	s := open(t, memDir)
	must(t, s.Commit(t.Context(), &stores.Batch{Writes: batch(0).Writes[:1]}))
	must(t, s.Close())
	useDisk(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, ".log") {
			time.Sleep(50 * time.Millisecond) // Pebble removes files in the background
			if len(logs()) == 0 {
				t.Error("a crash now would leave no log")
			}
		}
		return nil
	})))
	must(t, open(t, memDir).Close())
	if len(logs()) != 1 {
		t.Errorf("the logs are %v, want only the new one", logs())
	}
}

func TestCommitsShareASyncAndAreUnseenUntilItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var syncs atomic.Int32
		useDisk(t, errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpFileSyncData && strings.HasSuffix(op.Path, ".log") {
				syncs.Add(1)
				time.Sleep(time.Millisecond)
			}
			return nil
		})))
		s := open(t, memDir)
		syncs.Store(0)
		var writers sync.WaitGroup
		for i := range 64 {
			writers.Go(func() {
				if err := s.Commit(t.Context(), &stores.Batch{Writes: batch(i).Writes[:1]}); err != nil {
					t.Error(err)
				}
			})
		}
		synctest.Wait()
		if n := batchesIn(t, s); n != 0 {
			t.Errorf("%d batches are visible during the sync", n)
		}
		must(t, s.Commit(t.Context(), &stores.Batch{Checks: []stores.Check{{Kind: stores.Absent, Space: "s", Key: []byte("0/0")}}}))
		writers.Wait()
		if syncs.Load() != 2 {
			t.Errorf("64 commits took %d syncs, want 2", syncs.Load())
		}
	})
}

// The disk fills at each point in turn: while the store is created, in a commit,
// as logs are rotated, and in flushes and compactions.
func TestAFullDiskLosesNothing(t *testing.T) {
	for room, full := int32(0), true; full; room += 1 + room/16 {
		disk := vfs.NewMem()
		var writes atomic.Int32
		useDisk(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpLock && writes.Add(1) > room {
				return syscall.ENOSPC
			}
			return nil
		})))
		committed, err := fill(t)
		full = err != nil
		if full && !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("after %d writes: %v", room, err)
		}

		useDisk(t, disk)
		s := open(t, memDir)
		if n := batchesIn(t, s); n != committed && (n != committed+1 || !errors.Is(err, stores.ErrUnknownOutcome)) {
			t.Fatalf("after %d writes: %d batches are stored, and %d were committed before %v", room, n, committed, err)
		}
		must(t, s.Close())
	}
}

func fill(t *testing.T) (committed int, err error) {
	s, err := pebble.Open(t.Context(), memDir, stores.Options{})
	if err != nil {
		return 0, err
	}
	for committed < 10 && err == nil {
		err = s.Commit(t.Context(), batch(committed))
		if err == nil {
			committed++
		}
	}
	if err == nil {
		err = s.Compact(t.Context())
	}
	if n := batchesIn(t, s); n != committed {
		t.Errorf("%d batches are visible, and %d were committed before %v", n, committed, err)
	}
	must(t, s.Close())
	return committed, err
}
