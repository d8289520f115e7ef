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

// The load comes in rounds of fixed work, with a rest in which expired entries
// are swept. So what a store holds at its fullest does not depend on speed.
const (
	clients, turns = 4, 3
	rest           = 1100 * time.Millisecond
	// roundBytes is what a round writes to a store in records that expire.
	roundBytes = clients * turns * sessionBytes
)

// What may come and go without a leak.
const (
	heapSlack = 512 << 10
	// A file keeps the size that it had when a sweep came late.
	diskSlack = 3 * roundBytes
)

// ceilings bound a store's size with its logs, and Pebble's tables that are yet to be compacted.
var ceilings = map[string]int64{"bolt": 16 * mib, "pebble": 160 * mib, "sqlite": 16 * mib}

// site is a store under load.
type site struct {
	*shop
	scheme, dir string
	store       stores.Store
	fullest     int64
}

func TestAMixedLoadLeaksNothing(t *testing.T) {
	warmUp := 1
	rounds := 4
	duration := time.Duration(0)
	if *long {
		warmUp = 40
		duration = 10 * time.Minute
	}
	defer func(rate int) { runtime.MemProfileRate = rate }(runtime.MemProfileRate)
	runtime.MemProfileRate = 4 << 10 // for pebbleBuffers
	idle := runtime.NumGoroutine()
	var sites []*site
	for _, scheme := range []string{"bolt", "pebble", "sqlite"} {
		s := &site{scheme: scheme, dir: t.TempDir()}
		s.store = newStore(t, scheme, s.dir)
		s.shop = newShop(t, newDB(t, s.store, mapper.Cache(128<<10, time.Minute)))
		sites = append(sites, s)
	}
	round := 0
	for ; round < warmUp; round++ {
		play(t, sites, round)
	}
	before := take(t, sites)
	began := time.Now()
	cpu := cpuTime()
	for ; round < warmUp+rounds || time.Since(began) < duration; round++ {
		play(t, sites, round)
		if round%50 == 0 {
			t.Logf("round %d: %d goroutines, heap %d KiB, anonymous %d MiB", round, runtime.NumGoroutine(), liveHeap()>>10, anonymous()/mib)
		}
	}
	t.Logf("%d actions on each store in %.0f s, CPU %.0f s", (round-warmUp)*clients*turns*len(actions), time.Since(began).Seconds(), (cpuTime() - cpu).Seconds())
	t.Logf("before: %v", before)
	settle(t, func() error {
		after := take(t, sites)
		t.Logf("after:  %v", after)
		return after.leakSince(before)
	})
	for _, s := range sites {
		t.Logf("%s took at most %d KiB of disk", s.scheme, s.fullest>>10)
		if s.fullest > ceilings[s.scheme] {
			t.Errorf("%s does not give back disk by itself", s.scheme)
		}
		s.audit(t)
		ok(t, s.db.Close())
	}
	settle(t, func() error { return stock{goroutines: runtime.NumGoroutine()}.leakSince(stock{goroutines: idle}) })
}

// play runs a round on all the sites at once.
func play(t *testing.T, sites []*site, round int) {
	var group sync.WaitGroup
	for _, s := range sites {
		for client := range clients {
			group.Go(func() {
				random := rand.New(rand.NewPCG(*seed, uint64(round*clients+client)))
				for _, n := range random.Perm(turns * len(actions)) {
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
	time.Sleep(rest)
	for _, s := range sites {
		s.fullest = max(s.fullest, diskUsed(t, s.dir))
	}
}

// settle gives work in the background time to end.
func settle(t *testing.T, check func() error) {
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

// stock is what the process and its stores hold.
type stock struct {
	goroutines      int
	heap, anonymous int64
	disk            map[string]int64
}

func take(t *testing.T, sites []*site) stock {
	disk := map[string]int64{}
	for _, s := range sites {
		s.emptyLogs(t)
		disk[s.scheme] = diskUsed(t, s.dir)
	}
	heap := liveHeap() - pebbleBuffers()
	return stock{runtime.NumGoroutine(), heap, anonymous(), disk}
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
				size = size + r.InUseBytes()
				more = false
			}
		}
	}
	return size
}

var bufferSite = regexp.MustCompile(`/pebble/v\d+/internal/(manual|cache)\.`)

// emptyLogs takes out the part of a store's size that goes up and down. A leaked
// entry or reader outlasts that. SQLite's file is not vacuumed, and must reuse its pages.
func (s *site) emptyLogs(t *testing.T) {
	if p, is := s.store.(*pebble.Store); is {
		ok(t, p.Compact(t.Context()))
	} else if s.scheme == "sqlite" {
		db, err := sql.Open("sqlite", filepath.Join(s.dir, "store"))
		ok(t, err)
		_, err = db.ExecContext(t.Context(), "PRAGMA busy_timeout = 60000; PRAGMA wal_checkpoint(TRUNCATE)")
		ok(t, errors.Join(err, db.Close()))
	}
}

func (s stock) String() string {
	return fmt.Sprintf("%d goroutines, heap %d KiB, anonymous %d MiB, bytes on disk %v", s.goroutines, s.heap>>10, s.anonymous/mib, s.disk)
}

func (s stock) leakSince(before stock) (err error) {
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
