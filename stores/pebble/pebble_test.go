package pebble_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	engine "github.com/cockroachdb/pebble/v2"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/pebble"
	"github.com/kvmap/kvmap/stores/storetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *pebble.Store {
	t.Helper()
	s, err := pebble.Open(t.Context(), dir, stores.Options{})
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func tempDir(t *testing.T) string { return filepath.Join(t.TempDir(), "store") }

// batchSize entries of a kilobyte make a batch.
const batchSize = 50

func batch(n int) *stores.Batch {
	b := &stores.Batch{}
	random := rand.NewChaCha8([32]byte{byte(n)})
	for i := range batchSize {
		value := make([]byte, 1000)
		_, _ = random.Read(value)
		b.Writes = append(b.Writes, stores.Write{Space: "s", Key: fmt.Appendf(nil, "%d/%d", i, n), Value: value})
	}
	return b
}

func batchesIn(t *testing.T, s stores.Store) int {
	t.Helper()
	n, err := s.Count(t.Context(), stores.Range{Space: "s"})
	if err != nil || n%batchSize != 0 {
		t.Fatalf("counted %d entries (%v), want whole batches", n, err)
	}
	return n / batchSize
}

func glob(t *testing.T, dir, pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	must(t, err)
	return paths
}

// compacted returns a closed store with one batch, all in a table.
func compacted(t *testing.T) string {
	dir := tempDir(t)
	s := open(t, dir)
	must(t, errors.Join(s.Commit(t.Context(), batch(0)), s.Compact(t.Context()), s.Close()))
	return dir
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) stores.Store { return open(t, tempDir(t)) })
}

func TestSpacesWithLongerPrefixesStayApart(t *testing.T) {
	s := open(t, tempDir(t))
	var b stores.Batch
	for i := range 300 {
		b.Writes = append(b.Writes, stores.Write{Space: fmt.Sprint(i), Key: []byte{0xFF, byte(i)}}, stores.Write{Space: fmt.Sprint(i), Key: []byte{1}})
	}
	must(t, s.Commit(t.Context(), &b))
	for i := range 300 {
		if n, err := s.Count(t.Context(), stores.Range{Space: fmt.Sprint(i)}); n != 2 || err != nil {
			t.Errorf("space %d has %d entries (%v), want 2", i, n, err)
		}
		must(t, s.DropSpace(t.Context(), fmt.Sprint(i)))
	}
}

func TestCompactLeavesLittleButTheLiveData(t *testing.T) {
	dir := tempDir(t)
	s := open(t, dir)
	for i := range 100 {
		must(t, s.Commit(t.Context(), batch(i%4)))
	}
	must(t, errors.Join(s.Compact(t.Context()), s.Close()))
	var size int64
	for _, path := range glob(t, dir, "*") {
		info, err := os.Stat(path)
		must(t, err)
		size += info.Size()
	}
	if n := batchesIn(t, open(t, dir)); n != 4 || size > 250_000 {
		t.Errorf("%d batches of 50 kB take %d bytes", n, size)
	}
}

func TestOpenRefusesWhatIsNotAWholeStore(t *testing.T) {
	withComparer := func(name string) string {
		dir := tempDir(t)
		comparer := *engine.DefaultComparer
		comparer.Name = name
		db, err := engine.Open(dir, &engine.Options{Comparer: &comparer})
		must(t, err)
		must(t, db.Close())
		return dir
	}
	without := func(pattern string) string {
		dir := compacted(t)
		must(t, os.Remove(glob(t, dir, pattern)[0]))
		return dir
	}
	notes := filepath.Join(t.TempDir(), "000001.log")
	must(t, os.WriteFile(notes, nil, 0o600))

	for dir, want := range map[string]error{
		notes:               stores.ErrInvalid,
		filepath.Dir(notes): stores.ErrInvalid,
		withComparer(engine.DefaultComparer.Name): stores.ErrInvalid,
		withComparer("kvmap.2"):                   stores.ErrUnsupported,
		without("marker.manifest.*"):              stores.ErrCorrupt,
		without("*.sst"):                          stores.ErrCorrupt,
	} {
		for range 2 { // the first attempt leaves no lock behind
			if _, err := pebble.Open(t.Context(), dir, stores.Options{}); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	}
}

func TestADamagedTableIsCorrupt(t *testing.T) {
	dir := compacted(t)
	table := glob(t, dir, "*.sst")[0]
	content, err := os.ReadFile(table)
	must(t, err)
	content[len(content)/2] ^= 1
	must(t, os.WriteFile(table, content, 0o600))

	s := open(t, dir)
	if _, err := s.Count(t.Context(), stores.Range{Space: "s"}); !errors.Is(err, stores.ErrCorrupt) {
		t.Errorf("a count gave %v", err)
	}
	must(t, s.Commit(t.Context(), batch(1)))
	if err := s.Compact(t.Context()); !errors.Is(err, stores.ErrCorrupt) {
		t.Errorf("compacting gave %v", err)
	}
	must(t, s.Close())
}
