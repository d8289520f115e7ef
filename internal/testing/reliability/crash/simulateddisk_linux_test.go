//go:build amd64 || arm64

package crash_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

const block = 4096

// simulatedDisk tracks which blocks of a directory's files are on the disk, as Linux treats them:
// a sync writes the dirty blocks, and one that fails marks them clean all the same.
// They can still be read, and no later sync writes them. A file's size, which covers
// its holes, is on the disk after a sync of the file.
type simulatedDisk struct {
	dir   string
	files map[uint64]*file // by inode
	// names is the directory as of its last sync. If it is nil, names last at once,
	// and so do sizes whenever any dirty block does.
	names map[string]*file
}

type file struct {
	// open keeps the inode from being used again.
	open *os.File
	// stored is on the disk, and clean was in memory at the last sync, failed or not.
	stored, clean []byte
	// rewritten has the blocks that are dirty even if they are the same.
	rewritten map[int]bool
}

// newSimulatedDisk takes all that is in dir to be on the disk.
func newSimulatedDisk(dir string) (*simulatedDisk, error) {
	d := &simulatedDisk{dir: dir, files: map[uint64]*file{}}
	return d, d.walk(func(_ string, f *file) error { return f.sync(true) })
}

// syncNames puts the names on the disk. From its first call on, no others are sure to last.
func (d *simulatedDisk) syncNames() (err error) {
	d.names, err = d.list()
	return err
}

func (d *simulatedDisk) list() (map[string]*file, error) {
	names := map[string]*file{}
	return names, d.walk(func(name string, f *file) error {
		names[name] = f
		return nil
	})
}

func (d *simulatedDisk) close() (err error) {
	for _, f := range d.files {
		err = errors.Join(err, f.open.Close())
	}
	return err
}

// file returns nil for a directory.
func (d *simulatedDisk) file(path string) (*file, error) {
	info, err := os.Stat(path)
	if err != nil || info.IsDir() {
		return nil, err
	}
	inode := info.Sys().(*syscall.Stat_t).Ino
	if d.files[inode] == nil {
		open, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		d.files[inode] = &file{open: open, rewritten: map[int]bool{}}
	}
	return d.files[inode], nil
}

func (d *simulatedDisk) walk(visit func(name string, f *file) error) error {
	return fs.WalkDir(os.DirFS(d.dir), ".", func(name string, _ fs.DirEntry, err error) error {
		var f *file
		if err == nil {
			f, err = d.file(filepath.Join(d.dir, name))
		}
		if f != nil {
			return visit(name, f)
		} else if errors.Is(err, fs.ErrNotExist) { // removed meanwhile
			return nil
		}
		return err
	})
}

// cut writes to another directory what a power cut would leave, with a percentage of the unsynced changes.
func (d *simulatedDisk) cut(to string, survival int, random *rand.Rand) error {
	survives := func() bool { return random.IntN(100) < survival }
	names, err := d.namesLeft(survives)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		f := names[name]
		left := f.stored
		if survival > 0 {
			now, err := f.read()
			if err != nil {
				return err
			}
			left = f.flushed(now, survives)
		}
		if d.names != nil && len(left) > len(f.stored) && !survives() {
			left = left[:len(f.stored)]
		}
		path := filepath.Join(to, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, left, 0o600)); err != nil {
			return err
		}
	}
	return nil
}

// namesLeft undoes the creations and removals that are not synced and do not survive.
func (d *simulatedDisk) namesLeft(survives func() bool) (map[string]*file, error) {
	now, err := d.list()
	if err != nil || d.names == nil {
		return now, err
	}
	left := maps.Clone(d.names)
	for _, name := range slices.Sorted(maps.Keys(d.names)) {
		if now[name] != d.names[name] && survives() {
			delete(left, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if now[name] != d.names[name] && survives() {
			left[name] = now[name]
		}
	}
	return left, nil
}

func (f *file) read() ([]byte, error) {
	info, err := f.open.Stat()
	if err != nil {
		return nil, err
	}
	content := make([]byte, info.Size())
	n, err := f.open.ReadAt(content, 0)
	if errors.Is(err, io.EOF) { // truncated meanwhile
		err = nil
	}
	return content[:n], err
}

func (f *file) write(offset, size int) {
	for i := offset / block; i*block < offset+size; i++ {
		f.rewritten[i] = true
	}
}

func (f *file) sync(succeeds bool) error {
	now, err := f.read()
	if succeeds {
		f.stored = f.flushed(now, func() bool { return true })
	}
	f.clean = now
	clear(f.rewritten)
	return err
}

// flushed returns what is stored, at the file's present size, with the dirty blocks that are chosen.
func (f *file) flushed(now []byte, chosen func() bool) []byte {
	stored := make([]byte, len(now))
	copy(stored, f.stored)
	for i := 0; i*block < len(now); i++ {
		if (f.rewritten[i] || !bytes.Equal(blockOf(now, i), blockOf(f.clean, i))) && chosen() {
			copy(blockOf(stored, i), blockOf(now, i))
		}
	}
	return stored
}

func blockOf(data []byte, i int) []byte {
	return data[min(i*block, len(data)):min((i+1)*block, len(data))]
}
