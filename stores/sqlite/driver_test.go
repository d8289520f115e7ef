package sqlite_test

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"testing"

	modernc "modernc.org/sqlite"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/sqlite"
)

type wrappedDriver struct{ driver.Driver }

// unusableDriver is like mattn's in a build without cgo.
type unusableDriver struct{}

func (unusableDriver) Open(string) (driver.Conn, error) { return nil, errors.New("this is a stub") }

// Neither is a second copy of SQLite, so the URLs of this package's tests name no driver.
func init() {
	sql.Register("sqlite3", wrappedDriver{&modernc.Driver{}})
	sql.Register("sqlite-stub", unusableDriver{})
}

func TestAWrappedDriverSharesTheFile(t *testing.T) {
	path := newPath(t)
	db, err := sql.Open("sqlite3", path)
	must(t, err)
	defer db.Close()
	store, err := sqlite.New(t.Context(), db, sqlite.Config{})
	must(t, err)
	must(t, errors.Join(store.Commit(t.Context(), put("a")), store.Close()))
	must(t, open(t, path).Commit(t.Context(), put("b")))
	wantNumber(t, db, `SELECT count(*) FROM "kvmap_default.users"`, 2)
}

func TestADriverWithoutResultCodesIsRefused(t *testing.T) {
	db, err := sql.Open("sqlite-stub", newPath(t))
	must(t, err)
	defer db.Close()
	_, byNew := sqlite.New(t.Context(), db, sqlite.Config{})
	_, byURL := stores.Open(t.Context(), "sqlite:"+newPath(t)+"?driver=sqlite-stub", stores.Options{})
	for _, err := range []error{byNew, byURL} {
		if !errors.Is(err, stores.ErrUnsupported) {
			t.Errorf("got %v, want ErrUnsupported", err)
		}
	}
}
