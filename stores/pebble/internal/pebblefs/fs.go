// Package pebblefs keeps write errors away from Pebble, which answers one on its
// log or manifest by ending the process.
//
// After the first error nothing on the disk is changed again, so it is left as a power
// failure would leave it. Pebble is told that its writes succeed, and carries on in memory
// so that it can be read and closed. So a commit has succeeded only if [FS.Failure] is nil after it.
package pebblefs

import (
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Base is the file system of the stores opened from now on. A test may replace
// it, while no Open is under way, to inject errors or to cut the power.
var Base = vfs.Default

// RetryPause slows a compaction that cannot succeed, which Pebble retries at once.
const RetryPause = 50 * time.Millisecond

// FS is the file system of one store.
type FS struct {
	vfs.FS
	// ShrinkLogs makes a reused log start empty. Otherwise it keeps its length, which
	// spares each sync a write of the file's metadata.
	ShrinkLogs atomic.Bool

	failure atomic.Pointer[error]
	memory  *vfs.MemFS // of the files created after the failure
	oldLogs oldLogs
}

// New returns an FS over Base.
func New() *FS { return &FS{FS: Base, memory: vfs.NewMem()} }

// Fail stops all changes to the disk, unless err is nil.
func (fs *FS) Fail(err error) {
	if err != nil {
		cause := err // keeps the common path from allocating
		fs.failure.CompareAndSwap(nil, &cause)
	}
}

// Failure returns the error that stopped changes to the disk, or nil.
func (fs *FS) Failure() error {
	if err := fs.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// change runs op unless there has been a failure. It returns that failure, or the error of op.
func (fs *FS) change(op func() error) error {
	if fs.Failure() == nil {
		fs.Fail(op())
	}
	return fs.Failure()
}

// Create implements vfs.FS.
func (fs *FS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	// Pebble syncs a manifest's name only with that of the marker which points to it, and
	// the lock's name no sooner. A power cut could keep the later name and lose the earlier.
	base := fs.PathBase(name)
	if strings.HasPrefix(base, "MANIFEST-") || strings.HasPrefix(base, "marker.manifest.") {
		_ = fs.change(func() error { return fs.syncDir(fs.PathDir(name)) })
	}
	return fs.create(name, category, func() (vfs.File, error) { return fs.FS.Create(name, category) })
}

func (fs *FS) syncDir(name string) error {
	dir, err := fs.FS.OpenDir(name)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// ReuseForWrite implements vfs.FS.
func (fs *FS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if fs.ShrinkLogs.Load() {
		_ = fs.Remove(old) // the next Open removes it too
		return fs.Create(name, category)
	}
	return fs.create(name, category, func() (vfs.File, error) { return fs.FS.ReuseForWrite(old, name, category) })
}

// create makes a file with onDisk, or after a failure in memory.
func (fs *FS) create(name string, category vfs.DiskWriteCategory, onDisk func() (vfs.File, error)) (vfs.File, error) {
	var f vfs.File
	err := fs.change(func() (err error) {
		f, err = onDisk()
		return err
	})
	if f != nil {
		return fs.wrap(f, strings.HasSuffix(name, ".sst")), nil
	}
	if category == "pebble-compaction" { // could fill the memory, and no commit waits for one
		time.Sleep(RetryPause)
		return nil, err
	}
	return fs.memory.Create(fs.PathBase(name), category)
}

// Open implements vfs.FS.
func (fs *FS) Open(name string, opts ...vfs.OpenOption) (vfs.File, error) {
	f, err := fs.memory.Open(fs.PathBase(name))
	if err != nil { // it was not created after a failure
		return fs.FS.Open(name, opts...)
	}
	return f, nil
}

// OpenDir implements vfs.FS.
func (fs *FS) OpenDir(name string) (vfs.File, error) {
	dir, err := fs.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return fs.wrap(dir, false), nil
}

// Remove implements vfs.FS. Pebble survives its errors.
func (fs *FS) Remove(name string) error {
	if fs.oldLogs.postpone(name) {
		return nil
	}
	if fs.Failure() == nil {
		return fs.FS.Remove(name)
	}
	_ = fs.memory.Remove(fs.PathBase(name)) // one on the disk must stay
	return nil
}

// Rename implements vfs.FS. Pebble renames only what it does not read again.
func (fs *FS) Rename(old, name string) error {
	_ = fs.change(func() error { return fs.FS.Rename(old, name) })
	return nil
}

// Unwrap implements vfs.FS.
func (fs *FS) Unwrap() vfs.FS { return fs.FS }
