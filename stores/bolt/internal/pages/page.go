package pages

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"sort"

	"go.etcd.io/bbolt"
)

// bbolt's layout on disk. A page begins with its ID (8 bytes), kind (2), count of
// elements (2) and count of overflow pages (4), which are those that follow it and hold
// the rest of its bytes. Then comes a table of elements, and then their keys and values,
// without gaps.
const (
	headerSize  = 16
	elementSize = 16

	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10

	// An element of a leaf has one of these as its flags.
	entryFlags  = 0
	bucketFlags = 1
)

var native = binary.NativeEndian

// page is a page with its overflow pages, or the leaf inside the value of a small bucket.
type page struct {
	file *File // nil for a leaf inside a value, all of which is in data
	id   int64
	data []byte // as much as has been read
}

// load reads one page's worth of p, which holds the whole table of elements.
func (p *page) load() {
	p.data = p.file.read(p.id*p.file.PageSize, p.file.PageSize)
}

// require panics unless ok. The problem completes a sentence that begins with the page.
func (p *page) require(ok bool, problem string) {
	if !ok {
		panic(Damage(fmt.Sprintf("page %d %s", p.id, problem)))
	}
}

// kind is 0 for a page that does not have its own ID.
func (p *page) kind() uint16 {
	if int64(native.Uint64(p.data)) != p.id {
		return 0
	}
	return native.Uint16(p.data[8:])
}

func (p *page) count() int { return int(native.Uint16(p.data[10:])) }

func (p *page) overflow() int64 { return int64(native.Uint32(p.data[12:])) }

// bytes returns a part of the page, and reads it if that has not been done.
func (p *page) bytes(from, to int64) []byte {
	if to <= int64(len(p.data)) {
		return p.data[from:to]
	}
	return p.file.read(p.id*p.file.PageSize+from, to-from)
}

// element is a row of a page's table. Its offsets count from the start of the page.
type element struct {
	keyStart int64
	keyEnd   int64 // in a leaf, also where the value starts
	end      int64
	flags    uint32 // in a leaf
	child    int64  // in a branch
}

func (p *page) element(i int) element {
	at := headerSize + i*elementSize
	field := func(n int) int64 { return int64(native.Uint32(p.data[at+4*n:])) }
	var e element
	if p.kind() == branchPage {
		// The key's offset from the row (4 bytes), its size (4), and the child's ID (8).
		e.keyStart = int64(at) + field(0)
		e.keyEnd = e.keyStart + field(1)
		e.end = e.keyEnd
		e.child = int64(native.Uint64(p.data[at+8:]))
		return e
	}
	// The flags, the key's offset from the row, its size, and the value's size (4 bytes each).
	e.flags = native.Uint32(p.data[at:])
	e.keyStart = int64(at) + field(1)
	e.keyEnd = e.keyStart + field(2)
	e.end = e.keyEnd + field(3)
	return e
}

func (p *page) key(i int) []byte {
	e := p.element(i)
	return p.bytes(e.keyStart, e.keyEnd)
}

// tableEnd is where the first key begins.
func (p *page) tableEnd() int64 { return int64(headerSize + p.count()*elementSize) }

// childFor returns the index of the child of a branch that key belongs in.
func (p *page) childFor(key []byte) int {
	above := sort.Search(p.count(), func(i int) bool { return bytes.Compare(p.key(i), key) > 0 })
	return max(above-1, 0)
}

// childBelow returns the index of the last child of a branch that begins below key, or else 0.
func (p *page) childBelow(key []byte) int {
	notBelow := sort.Search(p.count(), func(i int) bool { return bytes.Compare(p.key(i), key) >= 0 })
	return max(notBelow-1, 0)
}

// checkTable checks that the elements have these flags and lie end to end, which confirms
// every size but the last. It returns how many bytes of the page are in use.
func (p *page) checkTable(flags uint32) (used int64) {
	used = p.tableEnd()
	p.require(used <= int64(len(p.data)), "counts too many entries")
	for i := range p.count() {
		e := p.element(i)
		keySize := e.keyEnd - e.keyStart
		sound := e.keyStart == used && keySize > 0 && keySize <= bbolt.MaxKeySize && e.flags == flags
		p.require(sound, "has a damaged table of entries")
		used = e.end
	}
	return used
}

// checkLayout checks the table and the length of a loaded branch or leaf.
func (p *page) checkLayout(flags uint32) {
	size := p.file.PageSize
	pagesUsed := (p.checkTable(flags) + size - 1) / size
	p.require(pagesUsed == 1+p.overflow(), "has a wrong length")
	p.require(p.count() > 0 || flags == bucketFlags, "is empty")
}

// bounds are the keys that a branch gives a child: from low, and below high. Nil is no bound.
type bounds struct{ low, high []byte }

// childBounds returns the bounds of a child, given those of the branch.
func (p *page) childBounds(child int, branch bounds) bounds {
	b := bounds{low: p.key(child), high: branch.high}
	if child+1 < p.count() {
		b.high = p.key(child + 1)
	}
	return b
}

// checkOrder checks that the keys ascend within b. The first must equal b.low: bbolt finds a
// page in its parent by that key, and would otherwise leave a pointer to a freed page.
func (p *page) checkOrder(b bounds) {
	const problem = "has a key out of order"
	var last []byte
	for i := range p.count() {
		key := p.key(i)
		p.require(bytes.Compare(last, key) < 0, problem)
		if i == 0 && b.low != nil {
			p.require(bytes.Equal(key, b.low), problem)
		}
		last = key
	}
	p.require(b.high == nil || bytes.Compare(last, b.high) < 0, problem)
}
