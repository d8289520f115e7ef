package mappersuite_test

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/mapper"
)

type scan struct {
	_           struct{} `kv:"entity=scans"`
	ID          int      `kv:"key"`
	Created     int
	Kind        int
	Image       string
	CountryCode string   `kv:"ref=countries"`
	Country     *country `kv:"join=CountryCode"`
}

const (
	// scanCount records of scanSize are more than twice what a sort holds in memory.
	scanCount = 1100
	scanSize  = 64 << 10
)

// newestScans returns the keys in the order of "-Created", which is not theirs.
func newestScans() []int {
	ids := qRange(1, scanCount)
	slices.SortFunc(ids, func(a, b int) int { return scanCreated(b) - scanCreated(a) })
	return ids
}

func scanCreated(id int) int { return id * 37 % scanCount }

func liveHeap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// sortFiles counts the temporary files in a directory, with those that are open and have no name.
func sortFiles(t *testing.T, dir string) int {
	t.Helper()
	named, err := os.ReadDir(dir)
	ok(t, err)
	n := len(named)
	descriptors, err := filepath.Glob("/proc/self/fd/*")
	ok(t, err)
	for _, descriptor := range descriptors {
		if target, err := os.Readlink(descriptor); err == nil && strings.HasPrefix(target, dir) {
			n++
		}
	}
	return n
}

// The test measures the heap and sets the environment, so it opens its store by itself.
func TestQueriesOverLargeRecordsHoldLittle(t *testing.T) {
	db, err := mapper.Open(t.Context(), "bolt:"+filepath.Join(t.TempDir(), "scans.db"))
	ok(t, err)
	defer db.Close()
	scans := register[scan, int](t, db, mapper.Tag("Kind", "index"))
	ok(t, register[country, string](t, db).Put(t.Context(), &country{Code: "cz", Name: "Czechia"}))
	image := strings.Repeat("x", scanSize)
	qImport(t, scans, scanCount, func(i int) *scan {
		return &scan{ID: i + 1, Created: scanCreated(i + 1), Image: image, CountryCode: "cz"}
	})
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir)
	newest := scans.Where().OrderBy("-Created")
	want := newestScans()

	t.Run("a filter or a limit", func(t *testing.T) {
		for _, q := range []mapper.Query[scan]{scans.Where(), scans.Where(mapper.Eq("Kind", 0))} {
			base := liveHeap()
			peak := 0
			measured := q.Filter(func(s *scan) bool {
				if s.ID%200 == 0 {
					peak = max(peak, liveHeap()-base)
				}
				return true
			})
			last, err := measured.Filter(func(s *scan) bool { return s.ID == scanCount }).First(t.Context())
			ok(t, err)
			wantEqual(t, last.ID, scanCount)
			qFinds(t, measured.OrderBy("-Created").Limit(10), want[:10]...)
			if peak > 24<<20 {
				t.Errorf("%s held %d MiB", q.Explain(), peak>>20)
			}
		}
	})
	t.Run("a whole sort", func(t *testing.T) {
		filtered := 0
		for _, q := range []mapper.Query[scan]{newest, newest.Filter(func(*scan) bool { filtered++; return true })} {
			base := liveHeap()
			var got []int
			for s, err := range q.With("Country").All(t.Context()) {
				ok(t, err)
				wantEqual(t, s.Image == image && s.Country.Name == "Czechia", true)
				if len(got) == 0 && liveHeap()-base > 16<<20 {
					t.Errorf("the loop holds %d MiB", (liveHeap()-base)>>20)
				}
				got = append(got, s.ID)
			}
			wantEqual(t, got, want)
		}
		wantEqual(t, filtered, scanCount)
		qFinds(t, newest.Offset(1000).Limit(3), want[1000:1003]...)
		wantEqual(t, sortFiles(t, dir), 0)
	})
	t.Run("a loop that ends early", func(t *testing.T) {
		for _, err := range newest.All(t.Context()) {
			ok(t, err)
			if runtime.GOOS == "linux" {
				wantEqual(t, sortFiles(t, dir), 1)
			}
			break
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var last error
		for _, last = range newest.All(ctx) {
			cancel()
		}
		fails(t, last, context.Canceled)
		func() {
			defer func() { wantEqual(t, recover(), any("stop")) }()
			newest.All(t.Context())(func(*scan, error) bool { panic("stop") })
		}()
		wantEqual(t, sortFiles(t, dir), 0)
	})
	t.Run("no room on disk", func(t *testing.T) {
		t.Setenv("TMPDIR", filepath.Join(dir, "missing"))
		t.Setenv("TMP", filepath.Join(dir, "missing"))
		fails(t, errorOf(qAll(t.Context(), newest)), os.ErrNotExist, "sort", "TMPDIR")
		qFinds(t, newest.Limit(10), want[:10]...)
	})
}

func TestASortedLoopSeesWhatItsTransactionWroteChunksEarlier(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		items := qItems(t, db, 600)
		ok(t, db.Update(t.Context(), func(ctx context.Context) error {
			var last *qItem
			for item, err := range items.Where().OrderBy("Body").All(ctx) {
				ok(t, err)
				if item.ID == 1 {
					ok(t, items.Put(ctx, &qItem{ID: 599, Rank: 9}))
					ok(t, items.Delete(ctx, 600))
				}
				last = item
			}
			wantEqual(t, last, &qItem{ID: 599, Rank: 9})
			return nil
		}))
	})
}
