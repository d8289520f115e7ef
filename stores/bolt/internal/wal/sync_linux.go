package wal

import (
	"errors"
	"os"
	"syscall"
)

// syncData is Sync without the file's times, which would cost a second write.
func syncData(file *os.File) error {
	for {
		err := syscall.Fdatasync(int(file.Fd()))
		if !errors.Is(err, syscall.EINTR) {
			return os.NewSyscallError("fdatasync", err)
		}
	}
}
