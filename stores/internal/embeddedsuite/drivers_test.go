package embeddedsuite_test

import (
	"encoding/binary"
	"path/filepath"
	"testing"

	"github.com/kvmap/kvmap/stores"
	_ "github.com/kvmap/kvmap/stores/bolt"
	_ "github.com/kvmap/kvmap/stores/memory"
	_ "github.com/kvmap/kvmap/stores/pebble"
)

var (
	onDisk  = []string{"bolt", "pebble"}
	schemes = append([]string{"mem"}, onDisk...)
)

func newURL(t testing.TB, scheme string) string {
	if scheme == "mem" {
		return "mem:"
	}
	return scheme + ":" + filepath.Join(t.TempDir(), "store")
}

func open(t testing.TB, url string, opts stores.Options) stores.Store {
	t.Helper()
	s, err := stores.Open(t.Context(), url, opts)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

func number(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }
