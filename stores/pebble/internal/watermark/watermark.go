// Package watermark tells damage to Pebble's log or manifest from a crash. Pebble
// reads each up to the first record that is invalid, takes that for a write cut
// short, and deletes what came after.
//
// So each sync of either is noted in one more file: how many bytes are on the disk,
// and their checksum. The note is written after the sync and is not synced itself.
// A power cut can lose it or tear it, and then it only vouches for less.
package watermark

import (
	"hash/crc32"
	"io"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// FileName is that of the marks, in the store's directory.
const FileName = "SYNCED"

// FS is a file system that keeps the marks of one directory.
type FS struct {
	vfs.FS
	dir string

	mu    sync.Mutex
	marks vfs.File // opened for the first mark
	slot  [slotSize]byte
}

// New returns an FS over disk.
func New(disk vfs.FS, dir string) *FS { return &FS{FS: disk, dir: dir} }

// Create implements vfs.FS.
func (fs *FS) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := fs.FS.Create(path, category)
	return fs.follow(f, path), err
}

// ReuseForWrite implements vfs.FS.
func (fs *FS) ReuseForWrite(old, path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := fs.FS.ReuseForWrite(old, path, category)
	return fs.follow(f, path), err
}

// Unwrap implements vfs.FS.
func (fs *FS) Unwrap() vfs.FS { return fs.FS }

// Lock implements vfs.FS. Releasing the directory's lock closes the file of marks.
func (fs *FS) Lock(path string) (io.Closer, error) {
	held, err := fs.FS.Lock(path)
	if err != nil {
		return nil, err
	}
	return lock{held, fs}, nil
}

type lock struct {
	held io.Closer
	fs   *FS
}

func (l lock) Close() error {
	if l.fs.marks != nil {
		_ = l.fs.marks.Close() // as in note
	}
	return l.held.Close()
}

func isLog(name string) bool { return strings.HasSuffix(name, ".log") }

func (fs *FS) follow(f vfs.File, path string) vfs.File {
	if name := fs.PathBase(path); f != nil && (isLog(name) || strings.HasPrefix(name, "MANIFEST-")) {
		return &file{f, fs, mark{name: name}}
	}
	return f
}

// note has no error to give: the sync has succeeded, and the earlier mark stays true.
func (fs *FS) note(m mark) {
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
	_, _ = fs.marks.WriteAt(fs.slot[:], m.place())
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
	f.written.size = f.written.size + int64(n)
	return n, err
}

func (f *file) Sync() error { return f.synced(f.File.Sync()) }

func (f *file) SyncData() error { return f.synced(f.File.SyncData()) }

func (f *file) synced(err error) error {
	if err == nil {
		f.fs.note(f.written)
	}
	return err
}
