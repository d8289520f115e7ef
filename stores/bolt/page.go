package bolt

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"sort"
)

// bbolt's layout on disk. A page begins with its ID (8 bytes), kind (2), count of
// elements (2) and count of further pages that it runs over (4). A table of elements
// follows, and then their keys and values, without gaps.
const (
	headerSize  = 16
	elementSize = 16

	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10

	bucketFlag = 1
)

var native = binary.NativeEndian

// pageDamage is what the readers of pages panic with, as bbolt does on damage.
type pageDamage string

// pages reads a file without trusting it.
type pages struct {
	file *os.File
	size int64 // of one
}

func (f pages) read(offset, size int64) []byte {
	data := make([]byte, size)
	if _, err := f.file.ReadAt(data, offset); err != nil {
		panic(pageDamage(err.Error()))
	}
	return data
}

// page is a page, or the leaf inside the value of a small bucket.
type page struct {
	pages
	id     int64
	offset int64  // in the file
	data   []byte // as much as has been read
}

// header returns a page of which little is read yet.
func (f pages) header(id int64) *page { return f.start(id, headerSize) }

// start returns a page of which the first n bytes are read.
func (f pages) start(id, n int64) *page {
	return &page{f, id, id * f.size, f.read(id*f.size, n)}
}

// load reads the first page of p's span, which has the whole table.
func (p *page) load() *page {
	p.data = p.read(p.offset, p.size)
	return p
}

func (p *page) require(ok bool, otherwise string) {
	if !ok {
		panic(pageDamage(fmt.Sprintf("page %d %s", p.id, otherwise)))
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

func (p *page) span() int64 { return 1 + int64(native.Uint32(p.data[12:])) }

func (p *page) bytes(from, to int64) []byte {
	if to <= int64(len(p.data)) {
		return p.data[from:to]
	}
	return p.read(p.offset+from, to-from)
}

// element locates a key, from key to value, and in a leaf its value, up to end.
type element struct {
	key, value, end int64
	flags           uint32 // in a leaf
	child           int64  // in a branch
}

func (p *page) element(i int) (e element) {
	at := headerSize + i*elementSize
	field := func(n int) int64 { return int64(native.Uint32(p.data[at+4*n:])) }
	if p.kind() == branchPage {
		e.key = int64(at) + field(0)
		e.child = int64(native.Uint64(p.data[at+8:]))
		e.value = e.key + field(1)
		e.end = e.value
	} else {
		e.key = int64(at) + field(1)
		e.flags = native.Uint32(p.data[at:])
		e.value = e.key + field(2)
		e.end = e.value + field(3)
	}
	return e
}

func (p *page) key(i int) []byte {
	e := p.element(i)
	return p.bytes(e.key, e.value)
}

// tableEnd is where the first key begins.
func (p *page) tableEnd() int64 { return int64(headerSize + p.count()*elementSize) }

// childFor returns the place of a branch's child for a key, or of the one before the
// child that begins with it.
func (p *page) childFor(key []byte, before bool) int {
	above := sort.Search(p.count(), func(i int) bool {
		order := bytes.Compare(p.key(i), key)
		return order > 0 || order == 0 && before
	})
	return max(above-1, 0)
}

// measure returns the bytes in use. It checks that the table accounts for each of
// them, which leaves only the last size unconfirmed.
func (p *page) measure(flags uint32) int64 {
	end := p.tableEnd()
	p.require(end <= int64(len(p.data)), "counts too many entries")
	for i := range p.count() {
		e := p.element(i)
		p.require(e.key == end && e.key < e.value && e.value-e.key <= maxKey && e.flags == flags, "has a damaged table of entries")
		end = e.end
	}
	return end
}

// checkLayout checks a loaded page of a tree, whose elements must have these flags.
func (p *page) checkLayout(flags uint32) {
	p.require((p.measure(flags)+p.size-1)/p.size == p.span(), "has a wrong length")
	p.require(p.count() > 0 || flags == bucketFlag, "is empty")
}

// bounds are the keys that a branch gives a child: from low, and below high. Nil is no bound.
type bounds struct{ low, high []byte }

func (p *page) boundsOf(child int, own bounds) bounds {
	own.low = p.key(child)
	if child+1 < p.count() {
		own.high = p.key(child + 1)
	}
	return own
}

// checkOrder requires the first key to be the very one in the parent. bbolt finds a
// page in its parent by that key, and would otherwise leave a pointer to a freed page.
func (p *page) checkOrder(b bounds) {
	var last []byte
	for i := range p.count() {
		key := p.key(i)
		p.require(bytes.Compare(last, key) < 0 && (i > 0 || b.low == nil || bytes.Equal(key, b.low)), "has a key out of order")
		last = key
	}
	p.require(b.high == nil || bytes.Compare(last, b.high) < 0, "has a key out of order")
}
