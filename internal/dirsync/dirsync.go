// Package dirsync makes the name of a file as durable as its contents.
package dirsync

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// Parent syncs the directory that holds path. Until that is done, a power cut can lose a
// file that was just created or renamed, even if the file itself was synced.
func Parent(path string) error {
	if runtime.GOOS == "windows" {
		return nil // Windows cannot sync a directory
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
