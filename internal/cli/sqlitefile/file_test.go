package sqlitefile_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/cli/sqlitefile"
	"github.com/kvmap/kvmap/mapper"
	_ "github.com/kvmap/kvmap/stores/sqlite"
)

const manyRows = `CREATE TABLE t (id INTEGER PRIMARY KEY, n INT);
	WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 5000) INSERT INTO t SELECT n, n FROM s;`

func TestCommitsDuringAnImportAreNotSeen(t *testing.T) {
	db, path := database(t, "PRAGMA journal_mode = WAL;"+manyRows)
	writes := 0
	write := func(string, int) {
		must(db.ExecContext(t.Context(), "INSERT INTO t (n) VALUES ('late')"))
		writes++
	}
	im := must(tryImport(t, &sqlitefile.Source{Path: path}, dump.Options{Progress: write}))
	if n := len(im.records(t, "t")); n != 5000 || writes == 0 {
		t.Errorf("got %d records, after %d writes", n, writes)
	}
}

func TestTheWALOfACrashedProgramIsReadAndLeftAsItIs(t *testing.T) {
	_, live := database(t, "PRAGMA journal_mode = WAL; CREATE TABLE t (a); INSERT INTO t VALUES ('only in the WAL')")
	path := filepath.Join(t.TempDir(), "copy.sqlite")
	contents := map[string][]byte{}
	for _, suffix := range []string{"", "-wal"} {
		contents[path+suffix] = must(os.ReadFile(live + suffix))
		check(os.WriteFile(path+suffix, contents[path+suffix], 0o600))
	}
	must(tryImport(t, &sqlitefile.Source{Path: path}, dump.Options{})).holds(t, "t", `{"rowid":1,"a":"only in the WAL"}`)
	for name, before := range contents {
		if !bytes.Equal(before, must(os.ReadFile(name))) {
			t.Errorf("%s has changed", name)
		}
	}
}

func TestADamagedFileIsNotImportedInPart(t *testing.T) {
	db, path := database(t, manyRows)
	check(db.Close())
	contents := must(os.ReadFile(path))
	clear(contents[len(contents)-4096:])
	check(os.WriteFile(path, contents, 0o600))
	_, err := tryImport(t, &sqlitefile.Source{Path: path}, dump.Options{})
	if !errors.Is(err, mapper.ErrCorrupt) || !strings.Contains(err.Error(), "table t: ") {
		t.Errorf("got %v", err)
	}
}

func TestTheTablesOfAKvmapStoreAreLeftToCopy(t *testing.T) {
	ctx := t.Context()
	application, path := database(t, "PRAGMA user_version = 1")
	db := must(mapper.Open(ctx, "sqlite:"+path))
	must(mapper.Register[store, int64](ctx, db))
	check(db.Close())
	_, err := tryImport(t, &sqlitefile.Source{Path: path}, dump.Options{})
	if !errors.Is(err, mapper.ErrInvalid) || !strings.Contains(err.Error(), "kvmap copy") {
		t.Errorf("got %v", err)
	}

	must(application.ExecContext(ctx, "CREATE TABLE t (a)"))
	must(tryImport(t, &sqlitefile.Source{Path: path}, dump.Options{})).says(t, "t: 0 rows", "kvmap copy")
}
