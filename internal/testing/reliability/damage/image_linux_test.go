package damage

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	_ "github.com/kvmap/kvmap/stores/pebble"
	_ "github.com/kvmap/kvmap/stores/sqlite"
)

type engine struct {
	name    string
	file    string // within the store's directory
	regions func(t *testing.T, dir string, files map[string][]byte) regions
}

var engines = []engine{{"bolt", "data", boltRegions}, {"pebble", "", pebbleRegions}, {"sqlite", "data", sqliteRegions}}

func (e engine) url(dir string) string { return e.name + ":" + filepath.Join(dir, e.file) }

// image is a store's files as a process left them.
type image struct {
	State   string
	Files   map[string][]byte
	Regions regions
}

// images returns the store as a kill after the last commit leaves it, and as Close does.
func (e engine) images(t *testing.T) []image {
	dir := t.TempDir()
	var killed map[string][]byte
	for _, session := range history {
		db, err := mapper.Open(t.Context(), e.url(dir))
		must(t, err)
		for _, c := range session {
			items, err := entities[c.entity].register(t.Context(), db)
			must(t, err)
			must(t, c.commit(t.Context(), items))
		}
		killed = readFiles(t, dir)
		must(t, db.Close())
	}
	if e.name == "bolt" && killed[e.file+"-kvmap-log"] == nil {
		t.Fatal("the last session is too short to leave a log")
	}
	images := []image{{State: "killed", Files: killed}, {State: "closed", Files: readFiles(t, dir)}}
	for i, im := range images {
		must(t, writeFiles(dir, im.Files))
		images[i].Regions = e.regions(t, dir, im.Files)
	}
	return images
}

func readFiles(t *testing.T, dir string) map[string][]byte {
	entries, err := os.ReadDir(dir)
	must(t, err)
	files := map[string][]byte{}
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		// Pebble deletes spent files in the background, and SQLite rebuilds its shared memory.
		if !os.IsNotExist(err) && !strings.HasSuffix(entry.Name(), "-shm") {
			must(t, err)
			files[entry.Name()] = content
		}
	}
	return files
}

// writeFiles makes dir hold these files and no others.
func writeFiles(dir string, files map[string][]byte) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
