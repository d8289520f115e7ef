// Package pages reads the pages of a bbolt file to find damage in them. It is the only
// code in kvmap that knows bbolt's layout on disk.
//
// bbolt has checksums on its two meta pages only, and trusts all the others. A damaged
// one can end the process, hide entries, or spread with the next commit. Reading every page
// would make opening a file slow, so each check runs when its answer is first needed:
//
//   - When the file is opened, [RepairMeta] checks the meta pages and [Inspect] the branches.
//   - Before a read relies on a leaf being complete, a [CountChecker] checks its count.
//   - Before bbolt rewrites or frees a leaf, a [WriteChecker] checks all of it.
//   - On request, [CheckFile] and [CheckSpaces] check everything.
//
// bbolt reports damage by panicking, so its callers must recover anyway. This package does
// the same: any function here may panic with a [Damage].
package pages

import (
	"os"

	"github.com/kvmap/kvmap/stores"
)

// Damage is the value of a panic on a damaged page. It says what is wrong.
type Damage string

// Damaged returns the error for a damaged file.
func Damaged(cause string) error {
	return stores.Errorf(stores.ErrCorrupt, "the bbolt file is damaged (%s): restore it from a backup", cause)
}

// File is an open bbolt file. It is read with system calls and not through bbolt's
// memory map, so a wrong offset is an error and not a memory fault.
type File struct {
	Handle   *os.File
	PageSize int64
	// ValidBucket reports whether a top-level bucket's name agrees with its sequence number.
	ValidBucket func(name []byte, sequence uint64) bool
}

func (f *File) read(offset, size int64) []byte {
	data := make([]byte, size)
	if _, err := f.Handle.ReadAt(data, offset); err != nil {
		panic(Damage(err.Error()))
	}
	return data
}

// readHeader returns a page of which only the header has been read.
func (f *File) readHeader(id int64) *page { return f.readStart(id, headerSize) }

// readStart returns a page of which the first n bytes have been read.
func (f *File) readStart(id, n int64) *page {
	return &page{file: f, id: id, data: f.read(id*f.PageSize, n)}
}
