package restore

import (
	"errors"
	"io"
	"os"

	"github.com/kvmap/kvmap/internal/cli/fileurl"
	"github.com/kvmap/kvmap/internal/errs"
)

// sqliteHeader begins every SQLite database.
const sqliteHeader = "SQLite format 3\x00"

// locate returns the URL that opens a backup. The backup of an SQLite store is its whole
// file, so a plain path takes the parameters of an SQLite destination, such as its namespace.
func locate(backup, destination string) (string, error) {
	file, isFile := fileurl.Parse(backup)
	if !isFile {
		return "", errs.New(errs.ErrInvalid, "a backup is a file or a directory: to take the data of a server, use copy")
	}
	info, err := os.Stat(file.Path)
	if err != nil {
		return "", err
	}
	store, _ := fileurl.Parse(destination)
	if other, err := os.Stat(store.Path); err == nil && os.SameFile(info, other) {
		return "", errs.New(errs.ErrInvalid, "the backup is the store itself")
	}
	hasScheme := file.Path != backup
	if hasScheme {
		return backup, nil
	}
	file.Scheme, err = schemeOf(file.Path, info)
	if err != nil {
		return "", err
	}
	if file.Scheme == fileurl.SQLite && store.Scheme == fileurl.SQLite {
		file.Query = store.Query
	}
	return file.At(file.Path), nil
}

func schemeOf(path string, info os.FileInfo) (string, error) {
	if info.IsDir() {
		return fileurl.Pebble, nil
	}
	if !info.Mode().IsRegular() {
		return "", errs.New(errs.ErrInvalid, "%s is not a regular file: save the backup to one first", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	header, err := io.ReadAll(io.LimitReader(f, int64(len(sqliteHeader))))
	if err := errors.Join(err, f.Close()); err != nil {
		return "", err
	}
	if string(header) == sqliteHeader {
		return fileurl.SQLite, nil
	}
	return fileurl.Bolt, nil
}
