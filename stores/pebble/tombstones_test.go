package pebble

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/embedded"
)

func TestSeeksStopSteppingOverTheDeletedHeadOfAQueue(t *testing.T) {
	e, err := openEngine(filepath.Join(t.TempDir(), "store"), Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	write := func(n int, deletes bool) {
		var writes []*stores.Write
		for i := range n {
			writes = append(writes, &stores.Write{Space: "jobs", Key: fmt.Appendf(nil, "%06d", i), Value: []byte("job"), Delete: deletes})
		}
		if err := e.Update(func(txn embedded.Txn) error { return txn.Apply(writes) }); err != nil {
			t.Fatal(err)
		}
	}
	const done = 5000
	write(done+1, false)
	if err := e.compact(t.Context()); err != nil {
		t.Fatal(err)
	}
	write(done, true)
	stepsToTheFirst := func() int {
		c := cursor{from: e.db, prefixes: e.prefixes, cleaner: e.cleaner}
		key, _ := c.Seek("jobs", nil, nil, false)
		if string(key) != "005000" {
			t.Fatalf("the first job is %q", key)
		}
		steps := c.scanIter.Stats().ForwardStepCount[pebble.InternalIterCall]
		if err := c.Done(); err != nil {
			t.Fatal(err)
		}
		e.cleaner.running.Wait()
		return steps
	}
	if steps := stepsToTheFirst(); steps < done {
		t.Fatalf("the first seek took only %d steps", steps)
	}
	for range skippedPerCompaction / done {
		stepsToTheFirst()
	}
	if steps := stepsToTheFirst(); steps >= minSkipped {
		t.Errorf("a seek still takes %d steps", steps)
	}
}

func TestFailedCompactionOfDeletedEntriesIsReported(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	e, err := openEngine(dir, Config{})
	if err != nil {
		t.Fatal(err)
	}
	if err := e.Close(); err != nil {
		t.Fatal(err)
	}
	e, err = openEngine(dir, Config{Options: stores.Options{ReadOnly: true}}) // which refuses to compact
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	var reported []stores.Activity
	e.reports.ReportTo(func(a stores.Activity) { reported = append(reported, a) })
	cleaner := &tombstoneCleaner{db: e.db, reports: e.reports}
	cleaner.noteSeek(skippedPerCompaction, []byte("a"), []byte("b"))
	cleaner.running.Wait()
	if len(reported) != 1 || reported[0].Op != "compact" || !errors.Is(reported[0].Err, pebble.ErrReadOnly) {
		t.Fatalf("%+v", reported)
	}
}
