package sqlite

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Backup writes a consistent copy of the whole file that url names, with the
// application's own tables, to a new file dst. Others may write meanwhile.
func Backup(ctx context.Context, url, dst string) error {
	dst, err := filepath.Abs(dst) // so that SQLite does not take it for a URI
	if err != nil {
		return err
	}
	if _, err := os.Lstat(dst); err == nil {
		return &fs.PathError{Op: "create", Path: dst, Err: fs.ErrExist}
	}
	if err := create(dst); err != nil {
		return err
	}
	if err := execute(ctx, url, true, "VACUUM INTO ?", dst); err != nil {
		return errors.Join(err, os.Remove(dst))
	}
	return nil
}

// Compact gives back the free pages of the whole file that url names. It runs
// SQLite's VACUUM, for which writers wait.
func Compact(ctx context.Context, url string) error {
	return execute(ctx, url, false, "VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
}

func execute(ctx context.Context, url string, readOnly bool, statement string, args ...any) error {
	path, _ := splitURL(url)
	if _, err := os.Stat(path); err != nil {
		return err
	}
	db, err := openDB(path, readOnly)
	if err != nil {
		return err
	}
	if _, err = db.ExecContext(ctx, statement, args...); err != nil {
		err = describe(err)
	}
	return errors.Join(err, db.Close())
}
