package infer

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"hash/fnv"
	"io"
	"os"
	"slices"

	"github.com/kvmap/kvmap/internal/cli/spelling"
)

const (
	hashSize = 8
	// heldBytes is how many bytes of hashes are in memory before they go to a file.
	heldBytes = 1 << 20
	// sortedHashes is about how many hashes are compared at a time.
	sortedHashes = 2 << 20
)

// distinct finds out whether values repeat, in bounded memory. It compares hashes of 64 bits,
// the same in each run, so it may rarely see a repetition where there is none.
type distinct struct {
	count   int
	longest int
	// previous is the last value, as long as each was greater than the one before.
	previous []byte
	unsorted bool

	held []byte
	file *os.File
	err  error
}

func (d *distinct) add(value []byte) {
	d.longest = max(d.longest, len(value))
	value = spelling.Trim(value)
	if !d.unsorted {
		d.unsorted = cmp.Or(len(value)-len(d.previous), bytes.Compare(value, d.previous)) <= 0
		d.previous = append(d.previous[:0], value...)
	}
	d.count++
	hash := fnv.New64a()
	_, _ = hash.Write(value) // it never fails
	d.held = binary.BigEndian.AppendUint64(d.held, hash.Sum64())
	if len(d.held) < heldBytes {
		return
	}
	if d.err == nil {
		d.err = d.spill()
	}
	d.held = d.held[:0]
}

func (d *distinct) spill() (err error) {
	if d.file == nil {
		if d.file, err = os.CreateTemp("", "kvmap-keys-"); err != nil {
			return err
		}
		// Where an open file can be removed, not even a killed process leaves it behind.
		_ = os.Remove(d.file.Name())
	}
	_, err = d.file.Write(d.held)
	return err
}

func (d *distinct) close() {
	if d.file != nil {
		_ = errors.Join(d.file.Close(), os.Remove(d.file.Name())) // nothing of it is needed
	}
}

// repeats sorts one share of the hashes at a time, and looks for equal neighbors.
func (d *distinct) repeats() (bool, error) {
	if !d.unsorted || d.err != nil {
		return false, d.err
	}
	shares := uint64(d.count/sortedHashes + 1)
	hashes := make([]uint64, 0, d.count/int(shares)*21/20)
	for share := range shares {
		hashes = hashes[:0]
		err := d.eachChunk(func(chunk []byte) {
			for encoded := range slices.Chunk(chunk, hashSize) {
				// A value that fills the column would otherwise fill the memory.
				if hash := binary.BigEndian.Uint64(encoded); hash%shares == share && len(hashes) < 2*sortedHashes {
					hashes = append(hashes, hash)
				}
			}
		})
		if err != nil {
			return false, err
		}
		slices.Sort(hashes)
		if n := len(hashes); n == 2*sortedHashes || len(slices.Compact(hashes)) < n {
			return true, nil
		}
	}
	return false, nil
}

func (d *distinct) eachChunk(visit func([]byte)) error {
	visit(d.held)
	if d.file == nil {
		return nil
	}
	chunk := make([]byte, heldBytes)
	for offset := int64(0); ; offset += heldBytes {
		n, err := d.file.ReadAt(chunk, offset)
		visit(chunk[:n])
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
