package pebblefs

import (
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// file is open for writing on the disk.
type file struct {
	vfs.File
	fs *FS
	// isTable marks a file whose errors are reported, because Pebble would read it back.
	// Pebble survives an error on a table.
	isTable bool
	close   func() error // closes File once
}

func (fs *FS) wrap(f vfs.File, isTable bool) *file {
	return &file{File: f, fs: fs, isTable: isTable, close: sync.OnceValue(f.Close)}
}

// change is FS.change, but hides the error unless f is a table.
func (f *file) change(op func() error) error {
	err := f.fs.change(op)
	if err != nil && f.isTable {
		_ = f.close() // Pebble does not close a table that it cannot sync
		return err
	}
	return nil
}

func (f *file) Write(p []byte) (int, error) {
	err := f.change(func() error {
		_, err := f.File.Write(p)
		return err
	})
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (f *file) Sync() error { return f.change(f.File.Sync) }

func (f *file) SyncData() error { return f.change(f.File.SyncData) }

func (f *file) SyncTo(length int64) (full bool, err error) {
	err = f.change(func() (err error) {
		full, err = f.File.SyncTo(length)
		return err
	})
	return full, err
}

// Preallocate does nothing, or the smallest store would take a memtable's worth of disk.
func (f *file) Preallocate(_, _ int64) error { return nil }

func (f *file) Close() error {
	f.fs.Fail(f.close())
	return f.change(func() error { return nil }) // reports any failure, for a table
}
