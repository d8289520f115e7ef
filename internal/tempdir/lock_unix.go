//go:build unix && !aix && !solaris

package tempdir

import (
	"errors"
	"os"
	"syscall"
)

// lock fails at once if the directory is locked, also by this process.
func lock(path string) (*os.File, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}
