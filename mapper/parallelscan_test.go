package mapper_test

import (
	"context"
	"errors"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kvmap/kvmap/mapper"
)

// scannedRecords is enough for a scan to be divided several times.
const scannedRecords = 8000

// largeCollection stores records on bolt, and gives the test several cores.
func largeCollection[T any](t *testing.T, record func(id int) *T) (*mapper.DB, *mapper.Collection[T, int]) {
	before := runtime.GOMAXPROCS(4)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
	db, err := mapper.Open(t.Context(), filepath.Join(t.TempDir(), "app.db"))
	ok(t, err)
	t.Cleanup(func() { ok(t, db.Close()) })
	c := register[T, int](t, db)
	records := make([]*T, scannedRecords)
	for i := range records {
		records[i] = record(i + 1)
	}
	ok(t, c.Put(t.Context(), records...))
	return db, c
}

func TestALargeScanFindsEachUnchangedRecordOnceBesideAWriter(t *testing.T) {
	type reading struct {
		_     struct{} `kv:"entity=readings"`
		ID    int      `kv:"key"`
		Level int
	}
	db, c := largeCollection(t, func(id int) *reading { return &reading{ID: id, Level: id % 10} })
	ctx := t.Context()
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for id := 1; id < scannedRecords; id += 1000 { // none of these has level 0
			err := errors.Join(c.Delete(ctx, id), c.Put(ctx, &reading{ID: scannedRecords + id, Level: 1}))
			if err != nil {
				t.Error(err)
			}
		}
	})
	level0 := c.Where(mapper.Eq("Level", 0))
	check := func(ctx context.Context) error {
		found, err := level0.List(ctx)
		if err != nil {
			return err
		}
		for i, r := range found {
			if r.ID != 10*(i+1) {
				t.Fatalf("result %d is record %d", i, r.ID)
			}
		}
		n, err := level0.Count(ctx)
		if err == nil && (n != scannedRecords/10 || len(found) != n) {
			t.Errorf("listed %d and counted %d", len(found), n)
		}
		return err
	}
	for range 5 {
		ok(t, check(ctx))
	}
	writer.Wait()
	ok(t, db.View(ctx, check))
}

// overlapDetector counts the calls of its UnmarshalText that begin during another.
type overlapDetector struct{}

var unmarshaling, overlaps atomic.Int32

func (overlapDetector) MarshalText() ([]byte, error) { return []byte("x"), nil }

func (*overlapDetector) UnmarshalText([]byte) error {
	if unmarshaling.Add(1) > 1 {
		overlaps.Add(1)
	}
	runtime.Gosched()
	unmarshaling.Add(-1)
	return nil
}

func TestALargeScanDoesNotRunTheApplicationsCodeConcurrently(t *testing.T) {
	type marked struct {
		_    struct{} `kv:"entity=marked"`
		ID   int      `kv:"key"`
		Mark overlapDetector
	}
	_, c := largeCollection(t, func(id int) *marked { return &marked{ID: id} })
	found, err := c.Where().List(t.Context())
	ok(t, err)
	if len(found) != scannedRecords || overlaps.Load() > 0 {
		t.Errorf("found %d records, and %d calls overlapped", len(found), overlaps.Load())
	}
}
