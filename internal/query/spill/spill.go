// Package spill is the disk half of an external sort. It writes sorted runs to a
// temporary file, and merges them.
package spill

import (
	"bufio"
	"bytes"
	"container/heap"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
)

// bufferSize is the memory that each run takes while it is written or merged.
const bufferSize = 32 << 10

// Item is a record that is being sorted.
type Item struct {
	SortKey, Position, Value []byte
}

// File holds the runs of one sort. They are encrypted with a key that is only in
// memory, so the disk never has a readable record.
type File struct {
	file *os.File
	// unlinked says that the file has no name left, so that even a crash leaves nothing.
	unlinked bool
	block    cipher.Block
	size     int64

	// unread are the runs that the merge has not begun, and merging those that have items left.
	unread  []*run
	merging runHeap
}

// Create returns an empty File in the directory of [os.TempDir].
func Create() (*File, error) {
	key := make([]byte, 32)
	rand.Read(key)
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp("", "kvmap-sort-")
	if err != nil {
		return nil, writeError(err)
	}
	// Windows refuses to remove an open file.
	return &File{file: file, block: block, unlinked: os.Remove(file.Name()) == nil}, nil
}

// Close removes the file.
func (f *File) Close() {
	// Nothing more is read from it, so neither error can affect a result.
	_ = f.file.Close()
	if !f.unlinked {
		_ = os.Remove(f.file.Name())
	}
}

func writeError(err error) error {
	return fmt.Errorf("the sort is too large for memory, and cannot write a temporary file in %s "+
		"(set TMPDIR to a directory with room, or add a Limit or an index for the order): %w", os.TempDir(), err)
}

func readError(err error) error {
	return fmt.Errorf("the sort cannot read its temporary file: %w", err)
}

// keyStream returns the cipher of the run that starts at an offset.
func (f *File) keyStream(offset int64) cipher.Stream {
	var iv [aes.BlockSize]byte
	binary.BigEndian.PutUint64(iv[:], uint64(offset))
	return cipher.NewCTR(f.block, iv[:])
}

// WriteRun adds items that are in order. It must not be called after Next.
func (f *File) WriteRun(items iter.Seq[Item]) error {
	start := f.size
	w := bufio.NewWriterSize(cipher.StreamWriter{S: f.keyStream(start), W: f.file}, bufferSize)
	var length []byte
	count := 0
	for item := range items {
		for _, field := range [...][]byte{item.SortKey, item.Position, item.Value} {
			length = binary.AppendUvarint(length[:0], uint64(len(field)))
			// The writer keeps its first error for Flush.
			_, _ = w.Write(length)
			_, _ = w.Write(field)
			f.size += int64(len(length) + len(field))
		}
		count++
	}
	if err := w.Flush(); err != nil {
		return writeError(err)
	}
	if count == 0 {
		return nil
	}
	section := io.NewSectionReader(f.file, start, f.size-start)
	reader := bufio.NewReaderSize(cipher.StreamReader{S: f.keyStream(start), R: section}, bufferSize)
	f.unread = append(f.unread, &run{reader: reader, size: section.Size(), left: count})
	return nil
}

// More reports whether Next has an item to return.
func (f *File) More() bool { return len(f.unread)+len(f.merging) > 0 }

// Next returns the least item of all runs. It reads the value into buffer, if that has room.
func (f *File) Next(buffer []byte) (item Item, err error) {
	for _, r := range f.unread {
		if err := r.advance(); err != nil {
			return Item{}, err
		}
		heap.Push(&f.merging, r)
	}
	f.unread = nil

	least := f.merging[0]
	item.SortKey = least.sortKey
	item.Position, err = least.readField(nil)
	if err != nil {
		return Item{}, err
	}
	item.Value, err = least.readField(buffer)
	if err != nil {
		return Item{}, err
	}
	if least.left == 0 {
		heap.Pop(&f.merging)
		return item, nil
	}
	if err := least.advance(); err != nil {
		return Item{}, err
	}
	heap.Fix(&f.merging, 0)
	return item, nil
}

// run reads one run. Of its next item it holds only the sort key, since values may be large.
type run struct {
	reader  *bufio.Reader
	size    int64
	sortKey []byte
	// left is how many items follow that of sortKey.
	left int
}

func (r *run) advance() (err error) {
	r.left--
	r.sortKey, err = r.readField(nil)
	return err
}

func (r *run) readField(buffer []byte) ([]byte, error) {
	n, err := binary.ReadUvarint(r.reader)
	if err != nil {
		return nil, readError(err)
	}
	if n > uint64(r.size) {
		return nil, readError(errors.New("it is damaged"))
	}
	field := slices.Grow(buffer[:0], int(n))[:n]
	if _, err := io.ReadFull(r.reader, field); err != nil {
		return nil, readError(err)
	}
	return field, nil
}

// runHeap is a [heap.Interface] with the run of the least sort key on top.
type runHeap []*run

func (h runHeap) Len() int           { return len(h) }
func (h runHeap) Less(i, j int) bool { return bytes.Compare(h[i].sortKey, h[j].sortKey) < 0 }
func (h runHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(r any)        { *h = append(*h, r.(*run)) }

func (h *runHeap) Pop() any {
	last := len(*h) - 1
	r := (*h)[last]
	*h = (*h)[:last]
	return r
}
