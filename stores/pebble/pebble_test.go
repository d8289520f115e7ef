package pebble_test

import (
	"path/filepath"
	"testing"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/pebble"
	"github.com/kvmap/kvmap/stores/storetest"
)

func open(t *testing.T, dir string) *pebble.Store {
	t.Helper()
	s, err := pebble.Open(t.Context(), dir, stores.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func tempDir(t *testing.T) string { return filepath.Join(t.TempDir(), "store") }

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) stores.Store { return open(t, tempDir(t)) })
}
