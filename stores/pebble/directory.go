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

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/pebble/internal/pebblefs"
	"github.com/kvmap/kvmap/stores/pebble/internal/watermark"
)

func openEngine(dir string, readOnly bool) (*engine, error) {
	e := &engine{fs: pebblefs.New(), ceilings: ceilings{}}
	dir, err := prepare(e.fs, dir, readOnly)
	if err != nil {
		return nil, err
	}
	marks := watermark.New(e.fs.FS, dir)
	e.fs.FS = marks
	e.lock, err = pebble.LockDirectory(dir, e.fs)
	if errors.As(err, new(*fs.PathError)) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("the directory is in use by another process, or is already open in this one: close it there first (%w)", err)
	}
	if err := marks.Check(readOnly); err != nil {
		return nil, errors.Join(err, e.lock.Close())
	}
	opts := options(e.fs, readOnly)
	opts.Lock = e.lock
	if e.db, err = pebble.Open(dir, opts); err != nil {
		return nil, errors.Join(explainOpen(cmp.Or(e.fs.Failure(), err)), e.lock.Close())
	}
	e.fs.Opened()
	e.spaces, err = loadSpaces(e.db)
	if err := cmp.Or(e.fs.Failure(), err); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

// prepare returns the directory's one true name, by which Pebble tells that this
// process has it open.
func prepare(disk vfs.FS, dir string, readOnly bool) (string, error) {
	if dir == "" {
		return "", errs.New(stores.ErrInvalid, "the Pebble directory's path is empty")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	info, err := disk.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !readOnly:
		if _, err = disk.Stat(filepath.Dir(dir)); err != nil {
			return "", fmt.Errorf("the directory %s is missing: create it first: %w", filepath.Dir(dir), fs.ErrNotExist)
		}
		err = disk.MkdirAll(dir, 0o700)
	case err == nil && !info.IsDir():
		err = errs.New(stores.ErrInvalid, "this is a file, and a Pebble store is a directory")
	case err == nil:
		err = checkContents(disk, dir, readOnly)
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	return dir, err
}

// checkContents keeps Pebble from starting a new store among other files, of
// which it would delete those that are named like its own.
func checkContents(disk vfs.FS, dir string, readOnly bool) error {
	if found, err := pebble.Peek(dir, disk); err != nil || found.Exists {
		return explainOpen(err)
	}
	names, err := disk.List(dir)
	if err != nil {
		return err
	}
	begun := slices.Contains(names, "LOCK") // by an Open that may have crashed
	for _, name := range names {
		switch ext := filepath.Ext(name); {
		case begun && (ext == ".sst" || ext == ".log"):
			return damaged(errors.New("it has data but no manifest"))
		case !begun && name != "lost+found" && !strings.HasPrefix(name, "."):
			return errs.New(stores.ErrInvalid, "the directory has other files, such as %q: give kvmap a directory of its own", name)
		}
	}
	if readOnly {
		return errs.New(stores.ErrInvalid, "the directory has no store, and one cannot be set up read-only")
	}
	return nil
}

// explainOpen goes by the text where Pebble's errors have no kind.
func explainOpen(err error) error {
	switch text := fmt.Sprint(err); {
	case strings.Contains(text, `comparer name from file "`+formatFamily), strings.Contains(text, "unknown format major version"):
		return errs.New(stores.ErrUnsupported, "the store has a format that this program does not read: use a newer kvmap (%w)", err)
	case strings.Contains(text, "comparer name from file"), strings.Contains(text, "no longer supported"):
		return errs.New(stores.ErrInvalid, "this is another application's Pebble directory: give kvmap a directory of its own")
	case errors.Is(err, fs.ErrNotExist), strings.Contains(text, "object size mismatch"),
		strings.Contains(text, "merger name from file"), errors.As(err, new(pebble.ErrMissingWALRecoveryDir)): // these two are from OPTIONS
		return damaged(err)
	}
	return explain(err)
}

func explain(err error) error {
	if pebble.IsCorruptionError(err) {
		return damaged(err)
	}
	return err
}

func damaged(cause error) error {
	return errs.New(stores.ErrCorrupt, "the Pebble store is damaged (%v): restore it from a backup", cause)
}
