package embeddedsuite_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/embedded"
)

func each(t *testing.T, schemes []string, test func(t *testing.T, url string)) {
	for _, scheme := range schemes {
		t.Run(scheme, func(t *testing.T) { test(t, newURL(t, scheme)) })
	}
}

func write(t *testing.T, s stores.Store, writes ...stores.Write) {
	t.Helper()
	must(t, s.Commit(t.Context(), &stores.Batch{Writes: writes}))
}

func wantCount(t *testing.T, s stores.Store, space string, want int) {
	t.Helper()
	if n, err := s.Count(t.Context(), stores.Range{Space: space}); n != want || err != nil {
		t.Errorf("%q has %d entries (%v), want %d", space, n, err, want)
	}
}

func TestCommitsAndDropsSurviveReopening(t *testing.T) {
	each(t, onDisk, func(t *testing.T, url string) {
		s := open(t, url, stores.Options{})
		write(t, s, stores.Write{Space: "kept", Key: number(1)}, stores.Write{Space: "lost", Key: number(2)})
		must(t, s.DropSpace(t.Context(), "lost"))
		must(t, s.Close())

		s = open(t, strings.Replace(url, ":", "://", 1), stores.Options{})
		write(t, s, stores.Write{Space: "new", Key: number(3)})
		for space, n := range map[string]int{"kept": 1, "lost": 0, "new": 1} {
			wantCount(t, s, space, n)
		}
		again := &stores.Batch{
			Checks: []stores.Check{{Kind: stores.Absent, Space: "kept", Key: number(1)}},
			Writes: []stores.Write{{Space: "kept", Key: number(1)}},
		}
		if err := s.Commit(t.Context(), again); !errors.Is(err, stores.ErrConflict) {
			t.Errorf("inserting a stored key gave %v", err)
		}
	})
}

func TestReadOnlyCreatesAndChangesNothing(t *testing.T) {
	each(t, onDisk, func(t *testing.T, url string) {
		for range 2 {
			if _, err := stores.Open(t.Context(), url, stores.Options{ReadOnly: true}); !errors.Is(err, fs.ErrNotExist) {
				t.Fatalf("opening a missing store gave %v", err)
			}
		}
		s := open(t, url, stores.Options{})
		write(t, s, catalogEntry)
		must(t, s.Close())

		s = open(t, url, stores.Options{ReadOnly: true})
		must(t, s.Commit(t.Context(), &stores.Batch{Checks: insert(0, 1).Checks}))
		for _, err := range []error{s.Commit(t.Context(), insert(0, 1)), s.DropSpace(t.Context(), catalogEntry.Space)} {
			if !errors.Is(err, stores.ErrInvalid) {
				t.Errorf("a write gave %v", err)
			}
		}
		wantCount(t, s, catalogEntry.Space, 1)
	})
}

func TestOpenNamesWhatIsWrongWithThePath(t *testing.T) {
	each(t, onDisk, func(t *testing.T, url string) {
		scheme, path, _ := strings.Cut(url, ":")
		open(t, url, stores.Options{})
		t.Chdir(filepath.Dir(path))
		for path, want := range map[string]string{
			path:                "in use",
			filepath.Base(path): "in use",
			"nowhere/store":     "nowhere is missing",
			"":                  "path is empty",
		} {
			_, err := stores.Open(t.Context(), scheme+":"+path, stores.Options{})
			if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, stores.ErrUnavailable) != (want == "in use") {
				t.Errorf("opening %q gave %v, want %q", path, err, want)
			}
		}
		entries, err := os.ReadDir(".")
		must(t, err)
		info, err := os.Stat(path)
		must(t, err)
		if len(entries) != 1 || runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("the directory has %v, and the store's mode is %v", entries, info.Mode())
		}
	})
}

// Each bubble's clock starts at the same time, so a later one sees the entries
// that were only hidden in an earlier one.
func TestExpiredEntriesAreRemovedAndRewrittenOnesStay(t *testing.T) {
	const many = 5000
	each(t, schemes, func(t *testing.T, url string) {
		var inMemory stores.Store
		session := func(use func(t *testing.T, s stores.Store)) {
			// Pebble pools objects that hold channels, which must not outlive their
			// bubble. Two collections empty every pool.
			defer runtime.GC()
			defer runtime.GC()
			synctest.Test(t, func(t *testing.T) {
				if url == "mem:" {
					use(t, inMemory)
				} else {
					use(t, open(t, url, stores.Options{}))
				}
			})
		}
		inMemory = open(t, "mem:", stores.Options{})
		session(func(t *testing.T, s stores.Store) {
			soon := time.Now().Add(time.Minute).UnixMilli()
			later := time.Now().Add(time.Hour).UnixMilli()
			var writes []stores.Write
			for i := range many {
				writes = append(writes, stores.Write{Space: "s", Key: number(i), Expires: soon})
			}
			write(t, s, writes...)
			write(t, s, stores.Write{Space: "s", Key: number(0)}, stores.Write{Space: "s", Key: number(1), Expires: later})
		})
		session(func(t *testing.T, s stores.Store) {
			wantCount(t, s, "s", many)
			wantCount(t, s, " s", 0)
			time.Sleep(2 * time.Minute)
			write(t, s, catalogEntry)
		})
		session(func(t *testing.T, s stores.Store) {
			wantCount(t, s, "s", 2)
			if spaces, _ := s.Spaces(t.Context()); !slices.Equal(spaces, []string{catalogEntry.Space, "s"}) {
				t.Errorf("the spaces are %q", spaces)
			}
		})
	})
}

func TestAnEntryIsRemovedWhenItsLastExpiryComes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, "mem:", stores.Options{})
		inner := embedded.HooksOf(s)
		put := func(key int, life time.Duration) {
			write(t, s, stores.Write{Space: "s", Key: number(key), Expires: time.Now().Add(life).UnixMilli()})
		}
		after := func(wait time.Duration, want [2]int) {
			t.Helper()
			time.Sleep(wait)
			inner.SweepAll()
			entries, err := inner.Held("s")
			listings, other := inner.Held(" s")
			if got := [2]int{entries, listings}; got != want || err != nil || other != nil {
				t.Errorf("the entries and listings are %v (%v, %v), want %v", got, err, other, want)
			}
		}
		const year = 365 * 24 * time.Hour
		for key, lives := range [][]time.Duration{
			{time.Minute, 2 * time.Minute, time.Hour},
			{time.Minute, year, time.Hour / 2},
			{time.Minute, time.Hour}, // deleted
			{year, 2 * year},         // deleted
		} {
			for _, life := range lives {
				put(key, life)
			}
		}
		write(t, s, stores.Write{Space: "s", Key: number(2), Delete: true}, stores.Write{Space: "s", Key: number(3), Delete: true})
		after(0, [2]int{2, 4})
		after(5*time.Minute, [2]int{2, 2})
		after(time.Hour/2, [2]int{1, 1})
		after(time.Hour/2, [2]int{0, 0})
	})
}

func TestConcurrentInsertsOfOneKeyHaveOneWinner(t *testing.T) {
	each(t, schemes, func(t *testing.T, url string) {
		const ids = 30
		s := open(t, url, stores.Options{})
		write(t, s, catalogEntry)
		var wins atomic.Int32
		var writers sync.WaitGroup
		for w := range 16 {
			writers.Go(func() {
				for id := range ids {
					if err := s.Commit(t.Context(), insert((id+w/4)%ids, 1)); err == nil {
						wins.Add(1)
					} else if !errors.Is(err, stores.ErrConflict) {
						t.Error(err)
					}
				}
			})
		}
		writers.Wait()
		if wins.Load() != ids {
			t.Errorf("%d inserts of %d keys succeeded", wins.Load(), ids)
		}
	})
}

func TestAVisitsPanicIsNotTakenForDamage(t *testing.T) {
	each(t, schemes, func(t *testing.T, url string) {
		s := open(t, url, stores.Options{})
		write(t, s, catalogEntry)
		defer func() {
			if p := recover(); p != "bug" {
				t.Errorf("recovered %v", p)
			}
		}()
		_, _ = s.Scan(t.Context(), []stores.Range{{Space: catalogEntry.Space}}, func(int, stores.Entry) (bool, error) { panic("bug") })
	})
}

func TestBoltReadsAllocateOnlyAScansResult(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("sync.Pool drops items under the race detector")
	}
	s := loaded(t, "bolt", 1000)
	ctx := t.Context()
	keys := []stores.Key{{Space: "users", Bytes: number(7), Stamp: true}, {Space: "missing", Bytes: number(7)}}
	ranges := []stores.Range{{Space: "users$2", Start: number(5), End: number(50)}}
	allocs := testing.AllocsPerRun(100, func() {
		must(t, s.Get(ctx, keys, func(int, stores.Entry) error { return nil }))
		_, err := s.Count(ctx, ranges[0])
		must(t, err)
		_, err = s.Scan(ctx, ranges, func(int, stores.Entry) (bool, error) { return true, nil })
		must(t, err)
	})
	if allocs != 1 {
		t.Errorf("a get, a count and a scan allocate %v times, want 1", allocs)
	}
}
