package watermark

import (
	"cmp"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/kvmap/kvmap/stores"
)

// Check returns ErrCorrupt if the directory lacks bytes that were synced. It must
// come before Pebble opens the directory.
func (fs *FS) Check(readOnly bool) error {
	var slots [2 * slotSize]byte
	f, err := fs.Open(fs.PathJoin(fs.dir, FileName))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.ReadAt(slots[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	names, err := fs.List(fs.dir)
	if err != nil {
		return err
	}
	for slot := range slices.Chunk(slots[:], slotSize) {
		m, ok := decode(slot)
		if !ok {
			continue
		}
		if err := fs.checkMark(m, names, readOnly); err != nil {
			return err
		}
	}
	return nil
}

// checkMark checks one mark, given the names in the directory.
func (fs *FS) checkMark(m mark, names []string, readOnly bool) error {
	if slices.Contains(names, m.name) {
		return fs.compare(m)
	}
	if isLog(m.name) {
		// Pebble removes a log only once there is a later one.
		if !slices.ContainsFunc(names, m.precedes) {
			return m.errLost()
		}
		return nil
	}
	// A power cut can undo the creation of a manifest. Pebble may then give its name to
	// another, which the mark would not fit.
	if readOnly {
		return nil
	}
	return fs.erase(m)
}

// precedes reports whether name is a later log than m's. Logs are named by rising numbers.
func (m mark) precedes(name string) bool {
	return isLog(name) && cmp.Or(cmp.Compare(len(m.name), len(name)), cmp.Compare(m.name, name)) < 0
}

func (m mark) errLost() error {
	return stores.Errorf(stores.ErrCorrupt, "the Pebble store is damaged (%s lacks commits that were synced to it): "+
		"restore it from a backup, or, in a copy of the directory, delete the file %s to open what is left", m.name, FileName)
}

// compare checks that m's file still begins with the bytes that were synced.
func (fs *FS) compare(m mark) error {
	f, err := fs.Open(fs.PathJoin(fs.dir, m.name))
	if err != nil {
		return err
	}
	defer f.Close()
	sum := crc32.New(castagnoli)
	n, err := io.Copy(sum, io.LimitReader(f, m.size))
	if err != nil {
		return err
	}
	if n != m.size || sum.Sum32() != m.sum {
		return m.errLost()
	}
	return nil
}

// erase clears m's slot on the disk.
func (fs *FS) erase(m mark) error {
	f, err := fs.OpenReadWrite(fs.PathJoin(fs.dir, FileName), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(make([]byte, slotSize), m.offset())
	return errors.Join(err, f.Sync(), f.Close())
}
