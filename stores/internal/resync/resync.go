// Package resync makes sure that what a file shows is on the disk.
//
// When a sync fails, Linux keeps the pages in memory and marks them clean. They can
// be read, also by the next process, and no later sync writes them. An engine that
// recovers from them builds on data that a power cut takes away.
package resync

import (
	"errors"
	"io"
	"os"
)

// File writes up to the first n bytes of a file over themselves, and syncs it. The
// caller must keep other writers out. Do not use it on a file that this process has POSIX
// locks on: closing any handle to a file drops those.
func File(path string, n int64) error {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.NewOffsetWriter(f, 0), io.NewSectionReader(f, 0, n))
	if err != nil {
		return errors.Join(err, f.Close())
	}
	return errors.Join(f.Sync(), f.Close())
}
