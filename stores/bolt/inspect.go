package bolt

import (
	"fmt"
	"math"

	"go.etcd.io/bbolt"
)

// use is what claims a page.
type use uint8

const (
	unclaimed use = iota
	asFree
	asLeaf // of a space, and not read yet
	asOther
)

// spanBudget is how many leaves' lengths are read before writing to a file. More
// would make opening a file of large values slow.
const spanBudget = 4096

// inspection looks for the damage that ends a process or spreads, instead of causing
// a panic: a cycle of pages overflows bbolt's stack, a wrong count exhausts memory,
// and a page that is in two places gets overwritten. It reads the branch pages, which
// are a few in a thousand, and requires that nothing claims a page twice.
//
// A page that does not have its own ID is passed over. bbolt refuses that itself,
// and the rest of the file stays readable.
type inspection struct {
	pages
	uses   []use
	leaves int
}

// inspect returns what is left to check.
func inspect(f pages, tx *bbolt.Tx, toWrite bool) (*unchecked, error) {
	info, err := f.file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() < tx.Size() {
		return nil, damaged(fmt.Sprintf("it is truncated to %d of %d bytes", info.Size(), tx.Size()))
	}
	in := inspection{pages: f, uses: make([]use, tx.Size()/f.size)}
	in.claim(0, 2, asOther)
	in.tree(int64(tx.Cursor().Bucket().Root()), bounds{}, true)
	if toWrite {
		in.freelist(currentMeta(f, tx.ID()).freelist())
		in.spans()
	}
	return &unchecked{pages: f, txID: tx.ID(), uses: in.uses, left: in.leaves}, nil
}

func (in *inspection) claim(first, n int64, as use) {
	for id := first; id-first < n; id++ {
		if id < 0 || id >= int64(len(in.uses)) || in.uses[id] != unclaimed {
			panic(fmt.Sprintf("page %d is in two places, or past the end", id))
		}
		in.uses[id] = as
	}
}

func (in *inspection) freelist(id int64) {
	if id == -1 { // bbolt rebuilds the list
		return
	}
	p := in.header(id)
	p.require(p.kind() == freelistPage, "is not the list of free pages")
	in.claim(id, p.span(), asOther)
	count, ids := uint64(p.count()), p.bytes(headerSize, p.span()*in.size)
	if count == math.MaxUint16 {
		count, ids = native.Uint64(ids), ids[8:]
	}
	for i := range count {
		in.claim(int64(native.Uint64(ids[8*i:])), 1, asFree)
	}
}

// spans claims the further pages of leaves, lest one be listed as free. A leaf that
// another page of a tree follows has none.
func (in *inspection) spans() {
	for id, left := int64(0), spanBudget; id+1 < int64(len(in.uses)) && left > 0; id++ {
		if in.uses[id] == asLeaf && in.uses[id+1] <= asFree {
			if p := in.header(id); p.kind() == leafPage {
				in.claim(id+1, p.span()-1, asOther)
			}
			left--
		}
	}
}

// tree claims the pages from id down, and reports whether id is the leaf of a space.
// The leaves of the root tree hold the buckets.
func (in *inspection) tree(id int64, b bounds, root bool) (leaf bool) {
	in.claim(id, 1, asOther)
	p := in.header(id)
	switch kind := p.kind(); {
	case kind == branchPage:
		in.check(p, 0, b)
		in.children(p, b, root)
	case root:
		p.require(kind == leafPage, "is not the list of spaces")
		in.check(p, bucketFlag, b)
		in.buckets(p)
	default:
		p.require(kind == leafPage || kind == 0, "is of no known kind")
		in.uses[id] = asLeaf
		in.leaves++
		return kind == leafPage
	}
	return false
}

func (in *inspection) check(p *page, flags uint32, b bounds) {
	in.claim(p.id+1, p.span()-1, asOther)
	p.load().checkLayout(flags)
	p.checkOrder(b)
}

func (in *inspection) children(p *page, b bounds, root bool) {
	leaves := 0 // all the children of a branch are of one kind, but one pointer may be damaged
	for i := range p.count() {
		if child := p.element(i).child; leaves == 2 {
			in.claim(child, 1, asLeaf)
			in.leaves++
		} else if in.tree(child, p.boundsOf(i, b), root) {
			leaves++
		}
	}
}

// buckets reads a leaf whose values are a root page and a sequence number. Without
// a root, a leaf follows.
func (in *inspection) buckets(p *page) {
	const bucketSize = 16
	for i := range p.count() {
		e := p.element(i)
		value := p.bytes(e.value, e.end)
		p.require(wellNamed(p.key(i), native.Uint64(value[8:])), "has a damaged name of a space")
		if id := int64(native.Uint64(value)); id != 0 {
			p.require(len(value) == bucketSize, "holds a damaged bucket")
			in.tree(id, bounds{}, false)
		} else {
			inline := page{data: value[bucketSize:]}
			p.require(inline.kind() == leafPage && inline.measure(0) == int64(len(inline.data)), "holds a damaged bucket")
		}
	}
}
