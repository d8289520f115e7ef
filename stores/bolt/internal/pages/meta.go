package pages

import (
	"errors"
	"hash/fnv"
	"os"

	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/stores"
)

// A file begins with two meta pages. Commits overwrite them in turn, and bbolt opens the
// later of those that are valid.
const metaPages = 2

// The offsets in a meta. The bytes before metaFixedEnd never change: they are the magic
// number, the version, the page size and the flags.
const (
	metaFixedEnd = 16
	metaFreelist = 32
	metaTxID     = 48
	metaChecksum = 56
	metaSize     = 64
)

// meta is what follows the header in a meta page.
type meta [metaSize]byte

func (f *File) metaOffset(id int64) int64 { return id*f.PageSize + headerSize }

func (f *File) readMeta(id int64) *meta { return (*meta)(f.read(f.metaOffset(id), metaSize)) }

// writeMeta opens the file again, since f may be open read-only.
func (f *File) writeMeta(id int64, m *meta) error {
	file, err := os.OpenFile(f.Handle.Name(), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(m[:], f.metaOffset(id))
	return errors.Join(err, file.Sync(), file.Close())
}

// freelist returns the ID of the page that lists the free ones.
func (m *meta) freelist() int64 { return int64(native.Uint64(m[metaFreelist:])) }

func (m *meta) txID() int { return int(native.Uint64(m[metaTxID:])) }

func (m *meta) valid() bool {
	sum := fnv.New64a()
	sum.Write(m[:metaChecksum])
	return sum.Sum64() == native.Uint64(m[metaChecksum:])
}

// repair makes m valid if the bytes that never change, and one other bit, are all
// that is wrong with it. It reports whether it did.
func (m *meta) repair(other *meta) bool {
	if other.valid() {
		copy(m[:metaFixedEnd], other[:])
	}
	if m.valid() {
		return true
	}
	for bit := range 8 * len(m) {
		m[bit/8] ^= 1 << (bit % 8)
		if m.valid() {
			return true
		}
		m[bit/8] ^= 1 << (bit % 8)
	}
	return false
}

// metaOf returns a transaction's meta, which later commits overwrite in the file.
// bbolt gives it out only as the start of a backup.
func metaOf(tx *bbolt.Tx) *meta {
	var w metaCapture
	_, _ = tx.WriteTo(&w) // ends with errCaptured
	return &w.meta
}

// metaCapture is an io.Writer that keeps the meta of a backup's first page, and then ends the backup.
type metaCapture struct{ meta meta }

var errCaptured = errors.New("only the first page is wanted")

func (w *metaCapture) Write(page []byte) (int, error) {
	copy(w.meta[:], page[headerSize:])
	return 0, errCaptured
}

var errRepairNeedsWrite = stores.Errorf(stores.ErrCorrupt,
	"the bbolt file's record of its last commit is damaged: open the file once to write, which mends it")

// RepairMeta restores the later meta page where it can. bbolt would take the damage
// for a write cut short by a crash, and drop the last commit. If it was such a
// write, finishing it is safe: a commit's other pages are synced first.
//
// It reports whether a meta page is beyond repair. Nothing then tells whether that was the
// later one, so the file is not refused: after Close, either page has every commit.
func RepairMeta(f *File, readOnly bool) (lost bool, err error) {
	for id := range int64(metaPages) {
		m := f.readMeta(id)
		other := f.readMeta(1 - id)
		if m.valid() {
			continue
		}
		if !m.repair(other) {
			return true, nil
		}
		if m.txID() < other.txID() { // bbolt does not use it, and the next commit replaces it
			continue
		}
		if readOnly {
			return false, errRepairNeedsWrite
		}
		return false, f.writeMeta(id, m)
	}
	return false, nil
}
