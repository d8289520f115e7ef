package sqlite_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/sqlite"
)

// killed returns the files of a store after four commits, and where the last begins in the WAL.
func killed(t *testing.T) (database, wal []byte, last int) {
	path := newPath(t)
	store := open(t, path)
	for i := range 4 {
		if i == 3 {
			last = int(sizeOf(t, path+"-wal"))
		}
		must(t, store.Commit(t.Context(), put(fmt.Sprint(i))))
	}
	database, err := os.ReadFile(path)
	must(t, err)
	wal, err = os.ReadFile(path + "-wal")
	must(t, err)
	return database, wal, last
}

func TestCommitsDroppedFromADamagedWALAreReported(t *testing.T) {
	database, wal, last := killed(t)
	for name, c := range map[string]struct {
		at   int
		want error
	}{
		"the header":                     {9, stores.ErrCorrupt},
		"its salt":                       {17, stores.ErrCorrupt},
		"the first commit":               {1000, stores.ErrCorrupt},
		"the end of the last but one":    {last - 1, stores.ErrCorrupt},
		"the last, as by a torn write":   {last + 100, nil},
		"its very end, as by a torn one": {len(wal) - 1, nil},
	} {
		path := newPath(t)
		damaged := bytes.Clone(wal)
		damaged[c.at] ^= 1
		must(t, errors.Join(os.WriteFile(path, database, 0o600), os.WriteFile(path+"-wal", damaged, 0o600)))
		if err := sqlite.Backup(t.Context(), "sqlite:"+path, newPath(t)); !errors.Is(err, c.want) {
			t.Errorf("damage to %s: got %v, want %v", name, err, c.want)
		}
		must(t, open(t, path).Close())
		must(t, sqlite.Backup(t.Context(), "sqlite:"+path, newPath(t)))
	}
}
