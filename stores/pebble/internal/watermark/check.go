package watermark

import (
	"cmp"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// Check returns ErrCorrupt if the directory lacks bytes that were synced. It must
// come before Pebble opens the directory.
func (fs *FS) Check(readOnly bool) error {
	var slots [2 * slotSize]byte
	f, err := fs.Open(fs.PathJoin(fs.dir, FileName))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.ReadAt(slots[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	names, err := fs.List(fs.dir)
	for slot := range slices.Chunk(slots[:], slotSize) {
		switch m, ok := decode(slot); {
		case !ok || err != nil:
		case slices.Contains(names, m.name):
			err = fs.compare(m)
		case isLog(m.name) && !slices.ContainsFunc(names, m.precedes): // a log goes only once there is a later one
			err = m.lost()
		case !isLog(m.name) && !readOnly:
			err = fs.erase(m)
		}
	}
	return err
}

func (m mark) precedes(name string) bool {
	return isLog(name) && cmp.Or(cmp.Compare(len(m.name), len(name)), cmp.Compare(m.name, name)) < 0
}

func (m mark) lost() error {
	return errs.New(stores.ErrCorrupt, "the Pebble store is damaged (%s lacks commits that were synced to it): "+
		"restore it from a backup, or, in a copy of the directory, delete the file %s to open what is left", m.name, FileName)
}

func (fs *FS) compare(m mark) error {
	f, err := fs.Open(fs.PathJoin(fs.dir, m.name))
	if err != nil {
		return err
	}
	defer f.Close()
	sum := crc32.New(castagnoli)
	n, err := io.Copy(sum, io.LimitReader(f, m.size))
	if err == nil && (n != m.size || sum.Sum32() != m.sum) {
		return m.lost()
	}
	return err
}

// erase is for a manifest whose name a power cut took. Pebble may use the name again.
func (fs *FS) erase(m mark) error {
	f, err := fs.OpenReadWrite(fs.PathJoin(fs.dir, FileName), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(make([]byte, slotSize), m.place())
	return errors.Join(err, f.Sync(), f.Close())
}
