package sqlite

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
	modernc "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

const (
	// busyTimeout is how long SQLite waits for a lock before the driver looks at
	// the context. It is short because SQLite polls ever more rarely, and would
	// then lose every race against a busy process.
	busyTimeout = 5 * time.Millisecond
	// lockTimeout is how long a call waits for a lock in all.
	lockTimeout = 30 * time.Second
)

// errNoTurn says that a group of commits or a checkpoint did not get its lock, and may try again.
var errNoTurn = errors.New("the database is locked")

// whileBusy calls fn until no other connection is in its way, with a lock or with
// new tables. SQLite itself reads a changed schema again only once.
func whileBusy(ctx context.Context, fn func() error) error {
	for began := time.Now(); ; time.Sleep(time.Millisecond) {
		switch err := fn(); {
		case code(err) != codes.SQLITE_BUSY && code(err) != codes.SQLITE_SCHEMA && !errors.Is(err, errNoTurn):
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case time.Since(began) > lockTimeout:
			return fmt.Errorf("the database has been locked for %v: look for a long transaction on another connection", lockTimeout)
		}
	}
}

// code returns SQLite's primary result code, or 0 for any other error.
func code(err error) int { return extendedCode(err) & 0xff }

func extendedCode(err error) int {
	if err == nil {
		return 0
	}
	if e, ok := errors.AsType[*modernc.Error](err); ok {
		return e.Code()
	}
	// Importing mattn's package for its Error type would need cgo.
	for ; err != nil; err = errors.Unwrap(err) {
		v := reflect.ValueOf(err)
		if v.Kind() != reflect.Struct {
			continue
		}
		if field := v.FieldByName("ExtendedCode"); field.CanInt() {
			return int(field.Int())
		}
	}
	return 0
}

// says tells apart the errors that share SQLite's generic code.
func says(err error, text string) bool {
	return code(err) == codes.SQLITE_ERROR && strings.Contains(err.Error(), text)
}

func missingTable(err error) bool { return says(err, "no such table") }

func ignoreMissingTable(err error) error {
	if missingTable(err) {
		return nil
	}
	return err
}

// describe gives SQLite's errors their kind.
func describe(err error) error {
	switch code(err) {
	case 0:
		return err
	case codes.SQLITE_CORRUPT, codes.SQLITE_NOTADB:
		return damaged(err)
	}
	if extendedCode(err) == codes.SQLITE_IOERR_SHMSIZE {
		return fmt.Errorf("sqlite: %w: the -shm file cannot grow, so check whether the disk is full", err)
	}
	// A short read is of a file that ends before a page that its log counts on.
	if extendedCode(err) == codes.SQLITE_IOERR_SHORT_READ || slices.ContainsFunc(signsOfDamage, func(text string) bool { return says(err, text) }) {
		return damaged(err)
	}
	return fmt.Errorf("sqlite: %w", err)
}

// signsOfDamage are the errors for a header or a table's definition that is not as it was written.
var signsOfDamage = []string{"unsupported file format", "no such column", "has no column named", "ON CONFLICT clause does not match"}

func damaged(cause error) error {
	return errs.New(stores.ErrCorrupt, "the file is damaged, or is not SQLite's (%w): restore it from a backup", cause)
}
