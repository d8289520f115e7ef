package sqlite

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// creating keeps the process's other stores away from a file that createFile still has open.
var creating sync.Mutex

// createFile creates an empty file that only its owner can read, unless the file exists. SQLite
// would let everyone read it, and gives its WAL the same permissions as the file.
//
// Closing any descriptor of a file drops all of the process's POSIX locks on it, including those of
// the application's connections. So the file gets its name only after it is closed.
func createFile(path string) error {
	creating.Lock()
	defer creating.Unlock()
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if createByLink(path) == nil {
		return nil
	}
	return createInPlace(path)
}

func createByLink(path string) error {
	temp, err := os.CreateTemp(filepath.Dir(path), ".kvmap-new-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if err := temp.Close(); err != nil {
		return err
	}
	return os.Link(temp.Name(), path)
}

// createInPlace is for a file system without links. It opens no file that exists.
func createInPlace(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return f.Close()
}
