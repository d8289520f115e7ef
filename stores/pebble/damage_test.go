package pebble_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/pebble"
	"github.com/kvmap/kvmap/stores/pebble/internal/watermark"
)

// injured returns a store with two batches in tables and one in its log, after
// harm has come to the last of the files that match a pattern.
func injured(t *testing.T, pattern string, harm func(path string, content []byte) error) (dir string) {
	dir = t.TempDir()
	for n := range 3 {
		s := open(t, dir)
		must(t, errors.Join(s.Commit(t.Context(), batch(n)), s.Close()))
	}
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	must(t, err)
	content, err := os.ReadFile(paths[len(paths)-1])
	must(t, errors.Join(err, harm(paths[len(paths)-1], content)))
	return dir
}

func halve(path string, content []byte) error { return os.Truncate(path, int64(len(content)/2)) }

var harms = map[string]func(string, []byte) error{
	"halved":  halve,
	"removed": func(path string, _ []byte) error { return os.Remove(path) },
	"flipped": func(path string, content []byte) error {
		content[len(content)-20] ^= 1
		return os.WriteFile(path, content, 0o600)
	},
}

func TestADamagedLogOrManifestIsNotTakenForACrash(t *testing.T) {
	for name, harm := range harms {
		for _, pattern := range []string{"*.log", "MANIFEST-*"} {
			dir := injured(t, pattern, harm)
			for _, readOnly := range []bool{false, true} {
				if _, err := pebble.Open(t.Context(), dir, stores.Options{ReadOnly: readOnly}); !errors.Is(err, stores.ErrCorrupt) {
					t.Errorf("%s %s: %v", pattern, name, err)
				}
			}
		}
	}
}

func TestDamagedMarksAreHarmless(t *testing.T) {
	for name, harm := range harms {
		if n := batchesIn(t, open(t, injured(t, watermark.FileName, harm))); n != 3 {
			t.Errorf("%s: %d batches", name, n)
		}
	}
}

func TestWhatIsLeftOpensAsTheErrorSays(t *testing.T) {
	dir := injured(t, "*.log", halve)
	if _, err := pebble.Open(t.Context(), dir, stores.Options{}); err == nil || !strings.Contains(err.Error(), "delete the file "+watermark.FileName) {
		t.Fatal(err)
	}
	must(t, os.Remove(filepath.Join(dir, watermark.FileName)))
	if n := batchesIn(t, open(t, dir)); n != 2 {
		t.Errorf("%d batches", n)
	}
}
