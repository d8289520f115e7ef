package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"regexp"
	"runtime"
	"slices"
	"strings"

	modernc "modernc.org/sqlite"

	"github.com/kvmap/kvmap/stores"
)

// defaultDriver is the name under which modernc.org/sqlite registers itself.
const defaultDriver = "sqlite"

// sqliteDriverName matches the names of the database/sql drivers that may bring a copy of SQLite.
var sqliteDriverName = regexp.MustCompile(`(?i)sqlite|sqlcipher|libsql|turso`)

// sqliteDrivers returns the names of the registered drivers that may be SQLite's.
func sqliteDrivers() []string {
	return slices.DeleteFunc(sql.Drivers(), func(name string) bool { return !sqliteDriverName.MatchString(name) })
}

// chooseDriver returns the database/sql driver to use, given the one that the URL names, if any.
//
// POSIX locks belong to a process. So two copies of SQLite in one process do not exclude each
// other, and each drops the other's locks when it closes the file. modernc's OFD locks do not help,
// since they leave out the WAL's. The store cannot know which copy the program will use on the
// file, so if there are several, the URL must say.
func chooseDriver(ctx context.Context, named string) (string, error) {
	if named != "" {
		return named, checkNamedDriver(ctx, named)
	}
	if runtime.GOOS == "windows" { // where locks belong to a handle
		return defaultDriver, nil
	}
	for _, name := range sqliteDrivers() {
		if name != defaultDriver && isAnotherCopy(ctx, name) {
			return "", stores.Errorf(stores.ErrInvalid,
				"this program has a second copy of SQLite, in the driver %[1]s, and a file that both copies open gets corrupted: "+
					"add driver=%[1]s to the URL's parameters if the program uses this file through that driver, "+
					"and driver=%[2]s if it does not",
				name, defaultDriver)
		}
	}
	return defaultDriver, ctx.Err()
}

// isAnotherCopy reports whether a driver has its own copy of SQLite. It is false for modernc's
// driver under another name or in a wrapper, and for one that cannot open anything, such as mattn's
// without cgo.
func isAnotherCopy(ctx context.Context, name string) bool {
	db, err := sql.Open(name, ":memory:")
	if err != nil {
		return false
	}
	defer db.Close()
	if db.PingContext(ctx) != nil {
		return false
	}
	return !errors.As(provokeSyntaxError(ctx, db), new(*modernc.Error))
}

func checkNamedDriver(ctx context.Context, name string) error {
	known := sqliteDrivers()
	if !slices.Contains(known, name) {
		return stores.Errorf(stores.ErrInvalid,
			"the URL names the driver %.40q, and this program's SQLite drivers are: %s", name, strings.Join(known, ", "))
	}
	db, err := sql.Open(name, ":memory:")
	if err != nil {
		return err
	}
	defer db.Close()
	return checkDriver(ctx, db)
}

// checkDriver refuses a driver whose errors have no code that the store can read.
// With it, the store could not tell a busy database from a damaged one.
func checkDriver(ctx context.Context, db *sql.DB) error {
	if _, ok := db.Driver().(*modernc.Driver); ok {
		return nil
	}
	err := provokeSyntaxError(ctx, db)
	if primaryCode(err) != 0 {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return stores.Errorf(stores.ErrUnsupported,
		"the driver %T gives no SQLite result code that kvmap can read (%v): "+
			"use that of modernc.org/sqlite or github.com/mattn/go-sqlite3, or give kvmap a file of its own",
		db.Driver(), err)
}

// provokeSyntaxError returns the driver's error for a statement that cannot be parsed.
func provokeSyntaxError(ctx context.Context, db *sql.DB) error {
	_, err := db.ExecContext(ctx, "kvmap tests the driver's errors")
	return err
}
