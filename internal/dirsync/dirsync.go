// Package dirsync makes the name of a file as durable as its contents.
package dirsync

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// Parent syncs the directory that holds path.
func Parent(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it has no such call
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
