package pebble

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/pebble/internal/pebblefs"
	"github.com/kvmap/kvmap/stores/pebble/internal/watermark"
)

func openEngine(dir string, cfg Config) (*engine, error) {
	disk := pebblefs.New()
	dir, err := prepareDirectory(disk, dir, cfg.ReadOnly)
	if err != nil {
		return nil, err
	}
	// Pebble writes through pebblefs, and that through watermark.
	marks := watermark.New(disk.FS, dir)
	disk.FS = marks

	lock, err := lockDirectory(disk, dir)
	if err != nil {
		return nil, err
	}
	if err := marks.Check(cfg.ReadOnly); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	reports := new(stores.Background)
	opts := options(disk, cfg, reports)
	opts.Lock = lock
	db, err := pebble.Open(dir, opts)
	if err != nil {
		return nil, errors.Join(explainOpen(cmp.Or(disk.Failure(), err)), lock.Close())
	}
	disk.Opened()

	e := &engine{db: db, fs: disk, lock: lock, reports: reports, highestKeys: map[string][]byte{}}
	if !cfg.ReadOnly {
		e.cleaner = &tombstoneCleaner{db: db, reports: reports}
	}
	e.prefixes, err = loadPrefixes(db)
	if err := cmp.Or(disk.Failure(), err); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

func lockDirectory(disk vfs.FS, dir string) (*pebble.Lock, error) {
	lock, err := pebble.LockDirectory(dir, disk)
	if errors.As(err, new(*fs.PathError)) { // the lock's file could not be opened
		return nil, err
	}
	if err != nil {
		return nil, stores.Errorf(stores.ErrUnavailable, "the directory is in use by another process, or is already open in this one: "+
			"close it there first (%w)", err)
	}
	return lock, nil
}

// prepareDirectory creates the directory, or checks that it can hold a store. It returns
// the canonical path, by which Pebble tells whether this process has it open already.
func prepareDirectory(disk vfs.FS, dir string, readOnly bool) (string, error) {
	if dir == "" {
		return "", stores.Errorf(stores.ErrInvalid, "the Pebble directory's path is empty")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if err := createOrCheck(disk, dir, readOnly); err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return dir, nil //nolint:nilerr // disk need not be the real file system, and Pebble reports a path that is unusable
	}
	return resolved, nil
}

func createOrCheck(disk vfs.FS, dir string, readOnly bool) error {
	info, err := disk.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) && !readOnly {
		parent := filepath.Dir(dir)
		if _, err := disk.Stat(parent); err != nil {
			return fmt.Errorf("the directory %s is missing: create it first: %w", parent, fs.ErrNotExist)
		}
		return disk.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return stores.Errorf(stores.ErrInvalid, "this is a file, and a Pebble store is a directory")
	}
	return checkContents(disk, dir, readOnly)
}

// checkContents keeps Pebble from starting a new store among other files, of
// which it would delete those that are named like its own.
func checkContents(disk vfs.FS, dir string, readOnly bool) error {
	found, err := pebble.Peek(dir, disk)
	if err != nil {
		return explainOpen(err)
	}
	if found.Exists {
		return nil
	}
	names, err := disk.List(dir)
	if err != nil {
		return err
	}
	openedBefore := slices.Contains(names, "LOCK") // by an Open that may have crashed
	for _, name := range names {
		ext := filepath.Ext(name)
		if openedBefore && (ext == ".sst" || ext == ".log") {
			return damaged(errors.New("it has data but no manifest"))
		}
		if !openedBefore && name != "lost+found" && !strings.HasPrefix(name, ".") {
			return stores.Errorf(stores.ErrInvalid,
				"the directory has other files, such as %q: give kvmap a directory of its own", name)
		}
	}
	if readOnly {
		return stores.Errorf(stores.ErrInvalid, "the directory has no store, and one cannot be set up read-only")
	}
	return nil
}
