package bolt

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"

	"go.etcd.io/bbolt"
)

// bbolt's layout on disk. A page begins with its ID (8 bytes), kind (2), count of
// elements (2) and count of further pages that it runs over (4).
const (
	headerSize  = 16
	elementSize = 16

	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10

	metaFreelist = headerSize + 32 // offsets in a meta page
	metaTxID     = headerSize + 48
)

var native = binary.NativeEndian

// leafBudget is how many leaves' headers are read before writing to a file. More
// would make opening a large file slow.
const leafBudget = 4096

// inspection looks for the damage that ends a process instead of causing a panic:
// a cycle of pages overflows bbolt's stack, a wrong count exhausts memory, and a
// page that is in two places gets overwritten. It reads the branch pages, which
// are a few in a thousand, and requires that nothing claims a page twice.
//
// A page that does not have its own ID is passed over. bbolt refuses that itself,
// and the rest of the file stays readable.
type inspection struct {
	file     *os.File
	pageSize int64
	claimed  []bool
	leaves   int // left of the budget
}

type page struct {
	id, count, span int64
	kind            uint16 // 0 if the page does not have its own ID
}

func inspect(file *os.File, tx *bbolt.Tx, toWrite bool) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() < tx.Size() {
		return damaged(fmt.Sprintf("it is truncated to %d of %d bytes", info.Size(), tx.Size()))
	}
	in := inspection{file: file, pageSize: int64(tx.DB().Info().PageSize)}
	in.claimed = make([]bool, tx.Size()/in.pageSize)
	in.claim(0, 2)
	if toWrite {
		in.leaves = leafBudget
		in.freelist(tx.ID())
	}
	in.tree(int64(tx.Cursor().Bucket().Root()), true)
	return nil
}

// claim, like the other steps, panics on damage, as bbolt does.
func (in *inspection) claim(first, n int64) {
	for id := first; id-first < n; id++ {
		if id < 0 || id >= int64(len(in.claimed)) || in.claimed[id] {
			panic(fmt.Sprintf("page %d is in two places, or past the end", id))
		}
		in.claimed[id] = true
	}
}

func (in *inspection) read(id, size int64) []byte {
	data := make([]byte, size)
	if _, err := in.file.ReadAt(data, id*in.pageSize); err != nil {
		panic(err)
	}
	return data
}

func (in *inspection) enter(id int64) page {
	in.claim(id, 1)
	header := in.read(id, headerSize)
	if int64(native.Uint64(header)) != id {
		return page{}
	}
	p := page{id: id, kind: native.Uint16(header[8:]), count: int64(native.Uint16(header[10:])), span: 1 + int64(native.Uint32(header[12:]))}
	in.claim(id+1, p.span-1)
	return p
}

func (in *inspection) freelist(txID int) {
	meta := in.read(int64(txID%2), metaTxID+8)
	if native.Uint64(meta[metaTxID:]) != uint64(txID) { // a backup has its latest meta page first
		meta = in.read(int64(1-txID%2), metaTxID+8)
	}
	id := native.Uint64(meta[metaFreelist:])
	if id == math.MaxUint64 { // bbolt rebuilds the list
		return
	}
	p := in.enter(int64(id))
	if p.kind != freelistPage {
		panic("the list of free pages is lost")
	}
	ids := in.read(p.id, p.span*in.pageSize)[headerSize:]
	if p.count == math.MaxUint16 {
		p.count, ids = int64(native.Uint64(ids)), ids[8:]
	}
	for i := range uint64(p.count) {
		in.claim(int64(native.Uint64(ids[8*i:])), 1)
	}
}

// tree claims the pages from id down, and reports whether id is a leaf. The
// leaves of the root tree hold the buckets.
func (in *inspection) tree(id int64, root bool) (leaf bool) {
	p := in.enter(id)
	switch p.kind {
	case 0:
	case leafPage:
		in.leaves--
		if root {
			in.buckets(p)
		}
	case branchPage:
		in.children(p, root)
	default:
		panic(fmt.Sprintf("page %d is of no known kind", id))
	}
	return p.kind == leafPage
}

func (in *inspection) children(p page, root bool) {
	if p.count == 0 {
		panic(fmt.Sprintf("branch page %d is empty", p.id))
	}
	elements := in.read(p.id, headerSize+p.count*elementSize)[headerSize:]
	leaves := false // all the children of a branch are of one kind
	for i := range p.count {
		child := int64(native.Uint64(elements[i*elementSize+8:]))
		if leaves && !root && in.leaves <= 0 {
			in.claim(child, 1)
		} else {
			leaves = in.tree(child, root)
		}
	}
}

// buckets reads a leaf whose elements are flags, offset, key size and value size.
// A bucket's value is its root page and sequence. Without a root, a leaf follows.
func (in *inspection) buckets(p page) {
	data := in.read(p.id, p.span*in.pageSize)
	for i := range p.count {
		element := data[headerSize+i*elementSize:]
		value := element[int64(native.Uint32(element[4:]))+int64(native.Uint32(element[8:])):][:native.Uint32(element[12:])]
		if native.Uint32(element) != 1 {
			panic(fmt.Sprintf("page %d lists something other than a bucket", p.id))
		} else if id := native.Uint64(value); id != 0 {
			in.tree(int64(id), false)
		} else if native.Uint16(value[16+8:]) != leafPage {
			panic(fmt.Sprintf("page %d holds a damaged bucket", p.id))
		}
	}
}
