// Package tempdir makes temporary directories for copies of a store. A process that is
// killed cannot delete its own, so each is locked while in use, and the next process
// deletes those that are not.
package tempdir

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
)

const prefix = "kvmap-temp-"

// Dir is a directory that only its owner can read.
type Dir struct {
	Path string
	// locked is the directory itself. Closing it releases the lock.
	locked *os.File
}

// Make calls [RemoveAbandoned], and returns a new directory. The caller must call Remove.
func Make() (*Dir, error) {
	RemoveAbandoned()
	path, err := os.MkdirTemp("", prefix)
	if err != nil {
		return nil, err
	}
	// Where this fails, it does so for RemoveAbandoned too, which then leaves the directory alone.
	locked, _ := lock(path)
	return &Dir{Path: path, locked: locked}, nil
}

// Remove deletes the directory with all that it has. It may be called more than once.
func (d *Dir) Remove() error {
	err := os.RemoveAll(d.Path)
	if d.locked != nil {
		err = errors.Join(err, d.locked.Close())
		d.locked = nil
	}
	return err
}

// RemoveAbandoned deletes the directories of processes that have died, as far as it can.
func RemoveAbandoned() {
	entries, _ := os.ReadDir(os.TempDir()) // a directory that cannot be listed shows none
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), prefix) {
			removeIfAbandoned(filepath.Join(os.TempDir(), entry.Name()))
		}
	}
}

func removeIfAbandoned(path string) {
	files, _ := os.ReadDir(path)
	if len(files) == 0 { // its process may be just about to lock it
		return
	}
	locked, err := lock(path)
	if err != nil {
		return
	}
	dir := Dir{Path: path, locked: locked}
	_ = dir.Remove() // the next call tries again
}
