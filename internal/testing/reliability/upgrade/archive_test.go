package upgrade_test

import (
	"archive/zip"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	_ "github.com/kvmap/kvmap/stores/pebble"
	_ "github.com/kvmap/kvmap/stores/sqlite"
)

var keep = flag.String("keep", "", "add archives named for `RELEASE`, written by this checkout")

var everyScheme = []string{"bolt", "pebble", "sqlite"}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, scheme, dir string, opts ...mapper.Option) *mapper.DB {
	t.Helper()
	db, err := mapper.Open(t.Context(), scheme+":"+filepath.Join(dir, "store"), opts...)
	ok(t, err)
	t.Cleanup(func() { ok(t, db.Close()) })
	return db
}

// eachArchive runs check on a copy of every archive of some content. With -keep,
// it first adds archives of what write stores.
func eachArchive(t *testing.T, content string, schemes []string, write, check func(*testing.T, *mapper.DB), opts ...mapper.Option) {
	for _, scheme := range schemes {
		suffix := "." + content + "." + scheme + ".zip"
		if *keep != "" {
			dir := t.TempDir()
			db := open(t, scheme, dir)
			write(t, db)
			ok(t, db.Close())
			pack(t, dir, filepath.Join("testdata", *keep+suffix))
		}
		archives, err := filepath.Glob("testdata/*" + suffix)
		ok(t, err)
		if len(archives) == 0 {
			t.Fatalf("no archive ends in %s", suffix)
		}
		for _, archive := range archives {
			t.Run(strings.TrimSuffix(filepath.Base(archive), ".zip"), func(t *testing.T) {
				check(t, open(t, scheme, unpack(t, archive), opts...))
			})
		}
	}
}

func pack(t *testing.T, dir, archive string) {
	file, err := os.OpenFile(archive, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	ok(t, err)
	w := zip.NewWriter(file)
	ok(t, w.AddFS(os.DirFS(dir)))
	ok(t, w.Close())
	ok(t, file.Close())
}

func unpack(t *testing.T, archive string) (dir string) {
	r, err := zip.OpenReader(archive)
	ok(t, err)
	defer r.Close()
	dir = t.TempDir()
	ok(t, os.CopyFS(dir, r))
	return dir
}
