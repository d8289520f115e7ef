package bolt

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/bbolt"
	berrors "go.etcd.io/bbolt/errors"

	"github.com/kvmap/kvmap/internal/dirsync"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/resync"
)

// pageSize measured best: 4 KiB pages read and load more slowly, and 16 KiB ones commit more slowly.
const pageSize = 8 << 10

// initialMap is large where that costs only address space, since growing the map
// stops readers. On Windows the file is as large as its map.
var initialMap = func() int {
	if runtime.GOOS == "windows" || strconv.IntSize == 32 {
		return 4 << 20
	}
	return 1 << 30
}()

func openFile(path string, readOnly bool) (*engine, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !readOnly:
		if err := create(path); err != nil {
			return nil, err
		}
	case err != nil:
		return nil, errors.Unwrap(err)
	case info.IsDir():
		return nil, errs.New(stores.ErrInvalid, "this is a directory, and a bbolt store is a file")
	case !info.Mode().IsRegular():
		return nil, errs.New(stores.ErrInvalid, "this is not a regular file")
	case exists(path+"-shm") && exists(path+"-wal"):
		// Opening and closing it would drop the locks that SQLite holds on it in this process.
		return nil, errs.New(stores.ErrInvalid, "the -wal and -shm files beside it mark this as an SQLite database: "+
			"write sqlite: before the path, or remove them if they are left from an earlier file")
	case info.Size() == 0 && readOnly:
		return nil, errs.New(stores.ErrInvalid, "the file is empty, and cannot be set up read-only")
	case info.Size() > 0:
		// Opening to write follows pointers in the file, so they are inspected first.
		e, err := openInspected(path, readOnly)
		if err != nil || readOnly {
			return e, err
		}
		if err := e.Close(); err != nil {
			return nil, err
		}
		writable, err := openToWrite(path, e.unchecked)
		if err != nil {
			return nil, err
		}
		writable.lostMeta = e.lostMeta
		return writable, nil
	}
	return openToWrite(path, nil)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// create makes a whole file appear at once, so that a crash or a full disk
// leaves no part of one.
func create(path string) error {
	temp, err := os.CreateTemp(filepath.Dir(path), ".kvmap-new-*")
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the directory %s is missing: create it first: %w", filepath.Dir(path), fs.ErrNotExist)
	} else if err != nil {
		return errors.Unwrap(err)
	}
	defer os.Remove(temp.Name())
	if err := temp.Close(); err != nil {
		return err
	}
	db, err := bbolt.Open(temp.Name(), 0o600, &bbolt.Options{PageSize: pageSize})
	if err != nil {
		return err
	}
	if err := db.Close(); err != nil {
		return err
	}
	// A link, unlike a rename, cannot replace a file that another process has just
	// made. On a file system without links, bbolt creates the file in place.
	_ = os.Link(temp.Name(), path)
	return nil
}

// openToWrite takes what an inspection left to check, or nil if there was none.
func openToWrite(path string, leaves *unchecked) (*engine, error) {
	// The default free list gives out the lowest pages, which keeps a commit's writes
	// together. With the hash map a lone insert took a third longer.
	db, file, err := openLocked(path, bbolt.Options{InitialMmapSize: initialMap})
	if err != nil {
		return nil, err
	}
	f := pages{file, int64(db.Info().PageSize)}
	// A commit reuses the pages of the last but one, so the last one's meta page must be on the disk.
	if err := resync.File(path, 2*f.size); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	err = guard(func() error {
		return db.View(func(tx *bbolt.Tx) (err error) {
			if leaves == nil || leaves.txID != tx.ID() { // the lock was free, so another process may have written
				leaves, err = inspect(f, tx, true)
			}
			return err
		})
	})
	if err == nil {
		err = errors.Join(guard(func() error { return mark(db) }), dirsync.Parent(path))
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	leaves.pages = f
	return &engine{db: db, unchecked: leaves, counts: newLeafCounts(f, leaves.spaces)}, nil
}

func openInspected(path string, readOnly bool) (*engine, error) {
	db, file, err := openLocked(path, bbolt.Options{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	e := &engine{db: db}
	f := pages{file, int64(db.Info().PageSize)}
	err = guard(func() (err error) {
		if e.lostMeta, err = mendMeta(f, readOnly); err != nil {
			return err
		}
		return db.View(func(tx *bbolt.Tx) (err error) {
			if e.unchecked, err = inspect(f, tx, !readOnly); err != nil {
				return err
			}
			return checkFormat(tx)
		})
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	e.counts = newLeafCounts(f, e.unchecked.spaces)
	if e.lostMeta {
		slog.Warn("kvmap: a bbolt file is damaged", "path", path, "error", errLostMeta)
	}
	return e, nil
}

// openLocked returns bbolt's own handle on the file too.
func openLocked(path string, opts bbolt.Options) (db *bbolt.DB, file *os.File, err error) {
	opts.PageSize = pageSize
	opts.NoStatistics = true
	opts.Timeout = 200 * time.Millisecond // for a process that is just ending
	opts.OpenFile = func(name string, flag int, mode fs.FileMode) (_ *os.File, err error) {
		file, err = os.OpenFile(name, flag, mode)
		return file, err
	}
	db, err = bbolt.Open(path, 0o600, &opts)
	return db, file, explainOpen(err)
}

func explainOpen(err error) error {
	switch {
	case errors.Is(err, berrors.ErrTimeout):
		return errors.New("the file is in use by another process, or is already open in this one: close it there first")
	case errors.Is(err, berrors.ErrVersionMismatch), errors.Is(err, berrors.ErrChecksum):
		return damaged(err)
	case errors.Is(err, berrors.ErrInvalid), err != nil && strings.Contains(err.Error(), "file size too small"):
		return errs.New(stores.ErrCorrupt, "this is not a bbolt file, or it is truncated or damaged (%w); another store's file needs its scheme, such as sqlite:", err)
	}
	return err
}
