package scale

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/pebble"
)

// The load comes in rounds of fixed work, with a pause in which expired entries
// are swept. So what a store holds at its fullest does not depend on speed.
const (
	clients, repeats = 4, 3
	roundPause       = 1100 * time.Millisecond
	// roundBytes is what a round writes to a store in records that expire.
	roundBytes = clients * repeats * sessionBytes
)

// What may come and go without a leak.
const (
	heapSlack = 512 << 10
	// A file keeps the size that it had when a sweep came late.
	diskSlack = 3 * roundBytes
)

// diskLimits bound a store's size with its logs, and Pebble's tables that are yet to be compacted.
var diskLimits = map[string]int64{"bolt": 16 * mib, "pebble": 160 * mib, "sqlite": 16 * mib}

// loadedStore is a store under load.
type loadedStore struct {
	*shop
	scheme, dir string
	store       stores.Store
	peakDisk    int64
}

func TestAMixedLoadLeaksNothing(t *testing.T) {
	warmUp := 1
	rounds := 4
	duration := time.Duration(0)
	if *long {
		warmUp = 40
		duration = 10 * time.Minute
	} else if testing.Short() {
		rounds = 1
	}
	defer func(rate int) { runtime.MemProfileRate = rate }(runtime.MemProfileRate)
	runtime.MemProfileRate = 4 << 10 // for pebbleBuffers
	idle := runtime.NumGoroutine()
	var loaded []*loadedStore
	for _, scheme := range []string{"bolt", "pebble", "sqlite"} {
		s := &loadedStore{scheme: scheme, dir: t.TempDir()}
		s.store = newStore(t, scheme, s.dir)
		s.shop = newShop(t, newDB(t, s.store, mapper.Cache(128<<10, time.Minute)))
		loaded = append(loaded, s)
	}
	round := 0
	for ; round < warmUp; round++ {
		runRound(t, loaded, round)
	}
	before := measureResources(t, loaded)
	began := time.Now()
	cpu := cpuTime()
	for ; round < warmUp+rounds || time.Since(began) < duration; round++ {
		runRound(t, loaded, round)
		if round%50 == 0 {
			t.Logf("round %d: %d goroutines, heap %d KiB, anonymous %d MiB", round, runtime.NumGoroutine(), liveHeap()>>10, anonymous()/mib)
		}
	}
	t.Logf("%d actions on each store in %.0f s, CPU %.0f s", (round-warmUp)*clients*repeats*len(actions), time.Since(began).Seconds(), (cpuTime() - cpu).Seconds())
	t.Logf("before: %v", before)
	eventually(t, func() error {
		after := measureResources(t, loaded)
		t.Logf("after:  %v", after)
		return after.leakSince(before)
	})
	for _, s := range loaded {
		t.Logf("%s took at most %d KiB of disk", s.scheme, s.peakDisk>>10)
		if s.peakDisk > diskLimits[s.scheme] {
			t.Errorf("%s does not give back disk by itself", s.scheme)
		}
		s.audit(t)
		ok(t, s.db.Close())
	}
	eventually(t, func() error {
		return resources{goroutines: runtime.NumGoroutine()}.leakSince(resources{goroutines: idle})
	})
}

// runRound runs a round on all the stores at once.
func runRound(t *testing.T, loaded []*loadedStore, round int) {
	var group sync.WaitGroup
	for _, s := range loaded {
		for client := range clients {
			group.Go(func() {
				random := rand.New(rand.NewPCG(*seed, uint64(round*clients+client)))
				for _, n := range random.Perm(repeats * len(actions)) {
					if err := actions[n%len(actions)](s.shop, t.Context(), random); err != nil {
						t.Errorf("%s, round %d, action %d: %v", s.scheme, round, n%len(actions), err)
						return
					}
				}
			})
		}
	}
	group.Wait()
	if t.Failed() {
		t.FailNow()
	}
	time.Sleep(roundPause)
	for _, s := range loaded {
		s.peakDisk = max(s.peakDisk, diskUsed(t, s.dir))
	}
}

// eventually repeats a check until it passes, which gives work in the background time to end.
func eventually(t *testing.T, check func() error) {
	err := check()
	for pause := 50 * time.Millisecond; err != nil && pause < 20*time.Second; pause *= 2 {
		time.Sleep(pause)
		err = check()
	}
	if err != nil {
		var stacks strings.Builder
		ok(t, pprof.Lookup("goroutine").WriteTo(&stacks, 1))
		t.Fatalf("%v\n%s", err, &stacks)
	}
}

// resources is what the process and its stores hold.
type resources struct {
	goroutines      int
	heap, anonymous int64
	disk            map[string]int64
}

func measureResources(t *testing.T, loaded []*loadedStore) resources {
	disk := map[string]int64{}
	for _, s := range loaded {
		s.emptyLogs(t)
		disk[s.scheme] = diskUsed(t, s.dir)
	}
	heap := liveHeap() - pebbleBuffers()
	return resources{runtime.NumGoroutine(), heap, anonymous(), disk}
}

// pebbleBuffers returns the heap in Pebble's memtables and cache, which fill to a
// limit. They are there without cgo, and at random under the race detector.
func pebbleBuffers() (size int64) {
	n, _ := runtime.MemProfile(nil, false)
	profile := make([]runtime.MemProfileRecord, 2*n)
	n, _ = runtime.MemProfile(profile, false)
	for _, r := range profile[:n] {
		for frames, more := runtime.CallersFrames(r.Stack()), true; more; {
			var frame runtime.Frame
			frame, more = frames.Next()
			if bufferSite.MatchString(frame.Function) {
				size += r.InUseBytes()
				more = false
			}
		}
	}
	return size
}

var bufferSite = regexp.MustCompile(`/pebble/v\d+/internal/(manual|cache)\.`)

// emptyLogs takes out the part of a store's size that goes up and down. A leaked
// entry or reader outlasts that. SQLite's file is not vacuumed, and must reuse its pages.
func (s *loadedStore) emptyLogs(t *testing.T) {
	if p, is := s.store.(*pebble.Store); is {
		ok(t, p.Compact(t.Context()))
	} else if s.scheme == "sqlite" {
		db, err := sql.Open("sqlite", filepath.Join(s.dir, "store"))
		ok(t, err)
		_, err = db.ExecContext(t.Context(), "PRAGMA busy_timeout = 60000; PRAGMA wal_checkpoint(TRUNCATE)")
		ok(t, errors.Join(err, db.Close()))
	}
}

func (s resources) String() string {
	return fmt.Sprintf("%d goroutines, heap %d KiB, anonymous %d MiB, bytes on disk %v", s.goroutines, s.heap>>10, s.anonymous/mib, s.disk)
}

func (s resources) leakSince(before resources) (err error) {
	check := func(what string, grown, slack int64) {
		if grown > slack {
			err = errors.Join(err, fmt.Errorf("%d more %s", grown, what))
		}
	}
	check("goroutines", int64(s.goroutines-before.goroutines), 0)
	check("bytes of heap", s.heap-before.heap, heapSlack)
	if *long { // by then the engines have their buffers
		check("bytes of anonymous memory", s.anonymous-before.anonymous, pebbleCache)
	}
	for scheme, size := range s.disk {
		check("bytes on disk in "+scheme, size-before.disk[scheme], diskSlack)
	}
	return err
}

func diskUsed(t *testing.T, dir string) (size int64) {
	ok(t, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return allow(err, fs.ErrNotExist) // a table that was compacted just now
	}))
	return size
}
