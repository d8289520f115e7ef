package sqlite

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	modernc "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/kvmap/kvmap/stores"
)

const (
	// busyTimeout is how long SQLite waits for a lock before the driver looks at
	// the context. It is short because SQLite polls ever more rarely, and would
	// then lose every race against a busy process.
	busyTimeout = 5 * time.Millisecond
	// lockTimeout is how long a call waits for a lock in all.
	lockTimeout = 30 * time.Second
)

// errLocked says that a group of commits or a checkpoint did not get its lock, and may try again.
var errLocked = errors.New("the database is locked")

// retryWhileBusy calls fn until no other connection is in its way, or for lockTimeout.
func retryWhileBusy(ctx context.Context, fn func() error) error {
	began := time.Now()
	for {
		err := fn()
		if !isBusy(err) {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if time.Since(began) > lockTimeout {
			return stores.Errorf(stores.ErrUnavailable,
				"the database has been locked for %v: look for a long transaction on another connection", lockTimeout)
		}
		time.Sleep(time.Millisecond)
	}
}

// isBusy reports whether another connection was in the way, by holding a lock or by changing
// the schema. SQLite itself retries only once after a change of the schema.
func isBusy(err error) bool {
	code := primaryCode(err)
	return code == codes.SQLITE_BUSY || code == codes.SQLITE_SCHEMA || errors.Is(err, errLocked)
}

// primaryCode returns SQLite's primary result code, or 0 for any other error.
func primaryCode(err error) int { return extendedCode(err) & 0xff }

// extendedCode returns SQLite's extended result code from an error of modernc's or mattn's driver,
// or else 0.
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

// hasMessage reports whether err has SQLite's generic code and contains text. Only the text tells
// such errors apart.
func hasMessage(err error, text string) bool {
	return primaryCode(err) == codes.SQLITE_ERROR && strings.Contains(err.Error(), text)
}

func isMissingTable(err error) bool { return hasMessage(err, "no such table") }

func ignoreMissingTable(err error) error {
	if isMissingTable(err) {
		return nil
	}
	return err
}

// classifyError wraps an error from SQLite, as [stores.ErrCorrupt] if it shows damage. It returns
// any other error unchanged.
func classifyError(err error) error {
	switch primaryCode(err) {
	case 0:
		return err
	case codes.SQLITE_CORRUPT, codes.SQLITE_NOTADB:
		return corruptionError(err)
	}
	if extendedCode(err) == codes.SQLITE_IOERR_SHMSIZE {
		return fmt.Errorf("sqlite: %w: the -shm file cannot grow, so check whether the disk is full", err)
	}
	// A short read means that the file ends before a page that the WAL relies on.
	if extendedCode(err) == codes.SQLITE_IOERR_SHORT_READ {
		return corruptionError(err)
	}
	if slices.ContainsFunc(corruptionMessages, func(text string) bool { return hasMessage(err, text) }) {
		return corruptionError(err)
	}
	return fmt.Errorf("sqlite: %w", err)
}

// corruptionMessages are the errors for a header or a table's definition that is not as it was written.
var corruptionMessages = []string{
	"unsupported file format",
	"no such column",
	"has no column named",
	"ON CONFLICT clause does not match",
}

func corruptionError(cause error) error {
	return stores.Errorf(stores.ErrCorrupt, "the file is damaged, or is not SQLite's (%w): restore it from a backup", cause)
}
