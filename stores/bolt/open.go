package bolt

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.etcd.io/bbolt"
	berrors "go.etcd.io/bbolt/errors"

	"github.com/kvmap/kvmap/internal/dirsync"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/bolt/internal/pages"
	"github.com/kvmap/kvmap/stores/internal/resync"
)

// pageSize measured best: 4 KiB pages read and load more slowly, and 16 KiB ones commit more slowly.
const pageSize = 8 << 10

var errLostMeta = stores.Errorf(stores.ErrCorrupt, "one of the bbolt file's two records of its last commits is destroyed. "+
	"If the file was not closed properly before that, its last commit may be lost: restore it from a backup, "+
	"or accept it as it is by writing to it or by compacting it into a new file")

// openEngine opens a file, and reads its log if it needs one. It starts nothing in the background.
func openEngine(path string, readOnly bool) (*engine, error) {
	isNew := !exists(path)
	f, err := openFile(path, readOnly)
	if err != nil {
		return nil, err
	}
	e := &engine{file: f, checkpointer: newCheckpointer(f), readOnly: readOnly}
	e.logPath, err = logPathOf(path)
	if err != nil {
		return nil, errors.Join(err, f.close())
	}
	if err := e.recoverLog(isNew); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return e, nil
}

func openFile(path string, readOnly bool) (*file, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) && !readOnly {
		if err := create(path); err != nil {
			return nil, err
		}
		return openToWrite(path, nil)
	}
	if err != nil {
		return nil, errors.Unwrap(err) // without the path, which the caller adds
	}
	if err := checkPath(path, info); err != nil {
		return nil, err
	}
	if info.Size() == 0 {
		if readOnly {
			return nil, stores.Errorf(stores.ErrInvalid, "the file is empty, and cannot be set up read-only")
		}
		return openToWrite(path, nil)
	}

	// When bbolt opens a file to write, it follows pointers in it. So they are inspected first.
	inspected, err := openInspected(path, readOnly)
	if err != nil {
		return nil, err
	}
	if readOnly {
		return inspected, nil
	}
	if err := inspected.close(); err != nil {
		return nil, err
	}
	f, err := openToWrite(path, inspected.layout)
	if err != nil {
		return nil, err
	}
	f.lostMeta = inspected.lostMeta
	return f, nil
}

// checkPath refuses, without opening it, what cannot be a bbolt file.
func checkPath(path string, info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return stores.Errorf(stores.ErrInvalid, "this is a directory, and a bbolt store is a file")
	case !info.Mode().IsRegular():
		return stores.Errorf(stores.ErrInvalid, "this is not a regular file")
	case exists(path+"-shm") && exists(path+"-wal"):
		// Opening and closing it would drop the locks that SQLite holds on it in this process.
		return stores.Errorf(stores.ErrInvalid, "the -wal and -shm files beside it mark this as an SQLite database: "+
			"write sqlite: before the path, or remove them if they are left from an earlier file")
	}
	return nil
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
	}
	if err != nil {
		return errors.Unwrap(err) // without the temporary name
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

// openInspected opens a file for reading, and inspects it. Unless readOnly is set, it
// also repairs the meta pages and inspects what a writer relies on.
func openInspected(path string, readOnly bool) (*file, error) {
	f, err := openLocked(path, bbolt.Options{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	err = recoverDamage(func() error {
		lost, err := pages.RepairMeta(f.pages, readOnly)
		if err != nil {
			return err
		}
		f.lostMeta = lost
		return f.db.View(func(tx *bbolt.Tx) error {
			layout, err := pages.Inspect(f.pages, tx, !readOnly)
			if err != nil {
				return err
			}
			f.setLayout(layout)
			_, err = readMarker(tx)
			return err
		})
	})
	if errors.Is(err, stores.ErrCorrupt) && isForeign(f) {
		err = errForeign
	}
	if err != nil {
		return nil, errors.Join(err, f.db.Close())
	}
	if f.lostMeta {
		slog.Warn("kvmap: a bbolt file is damaged", "path", path, "error", errLostMeta)
	}
	return f, nil
}

// openToWrite takes the layout that an inspection found, or nil if there was none.
func openToWrite(path string, layout *pages.Layout) (*file, error) {
	// The default free list gives out the lowest pages, which keeps a commit's writes
	// together. With the hash map a lone insert took a third longer.
	f, err := openMapped(path)
	if err != nil {
		return nil, err
	}
	if err := f.prepareToWrite(path, layout); err != nil {
		return nil, errors.Join(err, f.db.Close())
	}
	return f, nil
}

func (f *file) prepareToWrite(path string, layout *pages.Layout) error {
	// A commit reuses the pages of the last but one, so the last one's meta page must be on the disk.
	if err := resync.File(path, 2*f.pages.PageSize); err != nil {
		return err
	}
	err := recoverDamage(func() error {
		return f.db.View(func(tx *bbolt.Tx) (err error) {
			// The file's lock was free after the inspection, so another process may have written.
			if layout == nil || layout.TxID != tx.ID() {
				layout, err = pages.Inspect(f.pages, tx, true)
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	f.setLayout(layout)
	if layout.IsEmpty() {
		err = f.update(func(w *fileWriter) error { return putMarker(w.tx, marker{}) })
	}
	return errors.Join(err, dirsync.Parent(path))
}

// openLocked has bbolt open and lock the file. It has no layout yet.
func openLocked(path string, opts bbolt.Options) (*file, error) {
	var handle *os.File
	opts.PageSize = pageSize
	opts.NoStatistics = true
	opts.Timeout = 200 * time.Millisecond // for a process that is just ending
	opts.OpenFile = func(name string, flag int, mode fs.FileMode) (*os.File, error) {
		opened, err := os.OpenFile(name, flag, mode)
		handle = opened
		return opened, err
	}
	db, err := bbolt.Open(path, 0o600, &opts)
	if err != nil {
		return nil, explainOpen(err)
	}
	pagesFile := &pages.File{Handle: handle, PageSize: int64(db.Info().PageSize), ValidBucket: validBucket}
	return &file{db: db, pages: pagesFile}, nil
}

func explainOpen(err error) error {
	switch {
	case errors.Is(err, berrors.ErrTimeout):
		return stores.Errorf(stores.ErrUnavailable,
			"the file is in use by another process, or is already open in this one: close it there first")
	case errors.Is(err, berrors.ErrVersionMismatch), errors.Is(err, berrors.ErrChecksum):
		return pages.Damaged(err.Error())
	case errors.Is(err, berrors.ErrInvalid), strings.Contains(err.Error(), "file size too small"):
		return stores.Errorf(stores.ErrCorrupt, "this is not a bbolt file, or it is truncated or damaged (%w); "+
			"another store's file needs its scheme, such as sqlite:", err)
	}
	return err
}
