package bolt

import (
	"errors"
	"hash/fnv"
	"os"

	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// meta is what follows the header in each of the first two pages. Commits overwrite
// them in turn, and bbolt opens the later of those that are valid.
type meta [64]byte

func readMeta(f pages, id int64) *meta { return (*meta)(f.read(id*f.size+headerSize, 64)) }

func (m *meta) freelist() int64 { return int64(native.Uint64(m[32:])) }

func (m *meta) txID() int { return int(native.Uint64(m[48:])) }

func (m *meta) valid() bool {
	sum := fnv.New64a()
	sum.Write(m[:56])
	return sum.Sum64() == native.Uint64(m[56:])
}

// unflip makes m valid if changing one bit does, and reports whether it did.
func (m *meta) unflip() bool {
	for bit := range 8 * len(m) {
		m[bit/8] ^= 1 << (bit % 8)
		if m.valid() {
			return true
		}
		m[bit/8] ^= 1 << (bit % 8)
	}
	return false
}

// mend makes m valid if the fields that never change, or one other bit, are all
// that is wrong with it, and reports whether it did.
func (m *meta) mend(other *meta) bool {
	const fixed = 16 // the magic number, version, page size and flags
	if other.valid() {
		copy(m[:fixed], other[:])
	}
	return m.valid() || m.unflip()
}

// metaOf returns a transaction's meta page, which later commits overwrite in the
// file. bbolt gives it out only as the start of a backup.
func metaOf(tx *bbolt.Tx) *meta {
	var first firstMeta
	_, _ = tx.WriteTo(&first) // ends with errEnough
	return (*meta)(&first)
}

type firstMeta meta

var errEnough = errors.New("only the first page is wanted")

func (m *firstMeta) Write(page []byte) (int, error) {
	copy(m[:], page[headerSize:])
	return 0, errEnough
}

var (
	errMendableMeta = errs.New(stores.ErrCorrupt, "the bbolt file's record of its last commit is damaged: open the file once to write, which mends it")
	errLostMeta     = errs.New(stores.ErrCorrupt, "one of the bbolt file's two records of its last commits is destroyed. "+
		"If the file was not closed properly before that, its last commit may be lost: restore it from a backup, "+
		"or accept it as it is by writing to it or by compacting it into a new file")
)

// mendMeta restores the later meta page where it can. bbolt would take the damage
// for a write cut short by a crash, and drop the last commit. If it was such a
// write, finishing it is safe: a commit's other pages are synced first.
//
// It reports whether a page is past mending. Nothing then tells whether that was the
// later one, so the file is not refused: after Close, either page has every commit.
func mendMeta(f pages, readOnly bool) (lost bool, err error) {
	for id := range int64(2) {
		m := readMeta(f, id)
		other := readMeta(f, 1-id)
		if m.valid() {
			continue
		}
		if !m.mend(other) {
			return true, nil
		}
		if m.txID() < other.txID() {
			continue
		}
		if readOnly {
			return false, errMendableMeta
		}
		file, err := os.OpenFile(f.file.Name(), os.O_WRONLY, 0)
		if err != nil {
			return false, err
		}
		_, err = file.WriteAt(m[:], id*f.size+headerSize)
		return false, errors.Join(err, file.Sync(), file.Close())
	}
	return false, nil
}
