// Package watermark tells damage to Pebble's log or manifest from a crash. Pebble
// reads each up to the first record that is invalid, takes that for a write cut
// short, and deletes what came after.
//
// So each sync of either is recorded in one more file, as a mark: how many bytes are on
// the disk, and their checksum. The mark is written after the sync and is not synced itself.
// A power cut can lose it or tear it, and then fewer bytes are checked.
package watermark

import (
	"hash/crc32"
	"io"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// FileName names the file of marks, in the store's directory.
const FileName = "SYNCED"

// FS is a file system that keeps the marks of one directory.
type FS struct {
	vfs.FS
	dir string

	mu    sync.Mutex
	marks vfs.File       // opened for the first mark
	slot  [slotSize]byte // a buffer
}

// New returns an FS over disk.
func New(disk vfs.FS, dir string) *FS { return &FS{FS: disk, dir: dir} }

// Create implements vfs.FS.
func (fs *FS) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := fs.FS.Create(path, category)
	return fs.track(f, path), err
}

// ReuseForWrite implements vfs.FS.
func (fs *FS) ReuseForWrite(old, path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := fs.FS.ReuseForWrite(old, path, category)
	return fs.track(f, path), err
}

// Unwrap implements vfs.FS.
func (fs *FS) Unwrap() vfs.FS { return fs.FS }

// Lock implements vfs.FS. Releasing the directory's lock closes the file of marks.
func (fs *FS) Lock(path string) (io.Closer, error) {
	held, err := fs.FS.Lock(path)
	if err != nil {
		return nil, err
	}
	return lock{held: held, fs: fs}, nil
}

type lock struct {
	held io.Closer
	fs   *FS
}

func (l lock) Close() error {
	if l.fs.marks != nil {
		_ = l.fs.marks.Close() // a mark that is lost does no harm
	}
	return l.held.Close()
}

func isLog(name string) bool { return strings.HasSuffix(name, ".log") }

// track returns f, wrapped to record its syncs if it is a log or a manifest. f may be nil.
func (fs *FS) track(f vfs.File, path string) vfs.File {
	name := fs.PathBase(path)
	if f != nil && (isLog(name) || strings.HasPrefix(name, "MANIFEST-")) {
		return &file{File: f, fs: fs, written: mark{name: name}}
	}
	return f
}

// record writes a mark. It has no error to give: the sync has succeeded, and the earlier mark stays true.
func (fs *FS) record(m mark) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.marks == nil {
		f, err := fs.OpenReadWrite(fs.PathJoin(fs.dir, FileName), vfs.WriteCategoryUnspecified)
		if err != nil {
			return
		}
		fs.marks = f
	}
	m.encode(&fs.slot)
	_, _ = fs.marks.WriteAt(fs.slot[:], m.offset())
}

// file is a log or a manifest, which Pebble writes from its start and syncs between writes.
type file struct {
	vfs.File
	fs      *FS
	written mark
}

func (f *file) Write(p []byte) (int, error) {
	sum := crc32.Update(f.written.sum, castagnoli, p) // first, since a write may change p
	n, err := f.File.Write(p)
	f.written.sum = sum
	f.written.size += int64(n)
	return n, err
}

func (f *file) Sync() error { return f.syncAndRecord(f.File.Sync) }

func (f *file) SyncData() error { return f.syncAndRecord(f.File.SyncData) }

func (f *file) syncAndRecord(syncFile func() error) error {
	if err := syncFile(); err != nil {
		return err
	}
	f.fs.record(f.written)
	return nil
}
