// Package sqlitefile reads another program's SQLite database as the source of an import.
// docs/import-sqlite.md says what becomes of each part of it.
//
// An import reads the schema (readschema.go), and then each table twice, all in one snapshot.
// The first pass surveys the values, from which plan.go decides the entities. The second
// turns the rows into documents (source.go).
package sqlitefile

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/kvmap/kvmap/internal/errs"
)

const magic = "SQLite format 3\x00"

// Is reports whether a path is that of an SQLite database. It reads nothing from a pipe.
// Call it before SQLite opens the file, since closing a file drops the process's locks on it.
func Is(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, len(magic))
	_, err = io.ReadFull(file, start)
	return err == nil && string(start) == magic
}

// snapshot is a read transaction. It uses the same copy of SQLite as the sqlite store.
type snapshot struct {
	db *sql.DB
	tx *sql.Tx

	path string
	// unlocked is the file as it was at the start, if it is read without locks.
	unlocked fs.FileInfo
}

func openSnapshot(ctx context.Context, path string) (*snapshot, error) {
	path, err := filepath.EvalSymlinks(path) // SQLite keeps the WAL beside the real file
	if err != nil {
		return nil, err
	}
	path, err = filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	s, err := begin(ctx, path, "mode=ro")
	if !cannotCreateWAL(err, path) {
		return s, err
	}
	// With no WAL, no program has the file open, and it holds every commit.
	before, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	s, err = begin(ctx, path, "mode=ro&immutable=1")
	if err != nil {
		return nil, err
	}
	s.unlocked = before
	return s, nil
}

// cannotCreateWAL reports whether an error is that of a database in WAL mode which has no
// WAL, in a directory that this process cannot write.
func cannotCreateWAL(err error, path string) bool {
	code := resultCode(err)
	if code != sqlite3.SQLITE_READONLY_DIRECTORY && code != sqlite3.SQLITE_CANTOPEN {
		return false
	}
	_, err = os.Stat(path + "-wal")
	return errors.Is(err, fs.ErrNotExist)
}

func begin(ctx context.Context, path, params string) (*snapshot, error) {
	dsn := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: params + "&_busy_timeout=30000&_pragma=trusted_schema(0)&_pragma=temp_store(file)",
	}
	db, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, err
	}
	tx, err := db.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	s := &snapshot{db: db, tx: tx, path: path}
	if _, err := tx.ExecContext(ctx, "SELECT count(*) FROM sqlite_schema"); err != nil { // the first read fixes the snapshot
		s.close()
		return nil, err
	}
	return s, nil
}

// close cannot lose anything, since nothing was written.
func (s *snapshot) close() {
	_ = s.tx.Rollback()
	_ = s.db.Close()
}

// checkUnchanged fails if a file that was read without locks has been written meanwhile.
func (s *snapshot) checkUnchanged() error {
	if s.unlocked == nil {
		return nil
	}
	now, err := os.Stat(s.path)
	if err != nil {
		return err
	}
	if now.Size() != s.unlocked.Size() || !now.ModTime().Equal(s.unlocked.ModTime()) {
		return errs.New(errs.ErrConflict, "another program has written to it meanwhile: run the import again")
	}
	return nil
}

// each runs a query, and calls visit once it has scanned a row into the destinations.
func (s *snapshot) each(ctx context.Context, query string, destinations []any, visit func() error) error {
	rows, err := s.tx.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(destinations...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return rows.Err()
}

// value is one of SQLite's: nil, an int64, a float64, a string or a []byte.
type value = any

// eachRow is each for the values of some expressions. visit must not keep the slice.
func (s *snapshot) eachRow(ctx context.Context, expressions []string, from string, visit func([]value) error) error {
	row := make([]value, len(expressions))
	destinations := make([]any, len(row))
	for i := range row {
		destinations[i] = &row[i]
	}
	query := "SELECT " + strings.Join(expressions, ", ") + " FROM " + from
	return s.each(ctx, query, destinations, func() error { return visit(row) })
}

// exists reports whether a query has a row.
func (s *snapshot) exists(ctx context.Context, query string) (found bool, _ error) {
	err := s.tx.QueryRowContext(ctx, "SELECT EXISTS ("+query+")").Scan(&found)
	return found, err
}

// resultCode returns SQLite's extended code for an error, or 0.
func resultCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code()
	}
	return 0
}

// explain gives SQLite's errors a kind, and says what to do about them.
func explain(err error) error {
	code := resultCode(err)
	switch {
	case code == sqlite3.SQLITE_READONLY_ROLLBACK:
		return errs.New(errs.ErrInvalid, "a program crashed while it wrote to the database: open it once with sqlite3, which rolls that back")
	case code&0xff == sqlite3.SQLITE_CORRUPT, code == sqlite3.SQLITE_NOTADB:
		return errs.New(errs.ErrCorrupt, "%w: the .recover command of sqlite3 may save its rows", err)
	case code&0xff == sqlite3.SQLITE_BUSY:
		return errs.New(errs.ErrUnavailable, "%w: try again when the other program has committed", err)
	}
	return err
}
