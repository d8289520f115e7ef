package bolt

import (
	"errors"
	"hash/fnv"
	"os"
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
		if m[bit/8] ^= 1 << (bit % 8); m.valid() {
			return true
		}
		m[bit/8] ^= 1 << (bit % 8)
	}
	return false
}

func currentMeta(f pages, txID int) *meta {
	if m := readMeta(f, 0); m.valid() && m.txID() == txID {
		return m
	}
	return readMeta(f, 1)
}

// mendMeta restores the later meta page if one bit of it has flipped. bbolt would take
// that for a write cut short by a crash, and drop the last commit. If it was such a
// write, finishing it is safe: a commit's other pages are synced first.
func mendMeta(f pages, readOnly bool) error {
	for id := range int64(2) {
		m := readMeta(f, id)
		if m.valid() || !m.unflip() || m.txID() < readMeta(f, 1-id).txID() {
			continue
		}
		if readOnly {
			return errFlippedMeta
		}
		file, err := os.OpenFile(f.file.Name(), os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		_, err = file.WriteAt(m[:], id*f.size+headerSize)
		return errors.Join(err, file.Sync(), file.Close())
	}
	return nil
}
