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
	uses []use
	// spaces has the leaves of each space, in the order of their keys.
	spaces map[string][]leaf
	// inline has the one leaf of each space that is too small for a page.
	inline map[string]*page
}

// leaf is a page of entries, with the first key that its parent gives it.
type leaf struct {
	id  int64
	low []byte
}

// inspect returns what is left to check.
func inspect(f pages, tx *bbolt.Tx, toWrite bool) (*unchecked, error) {
	in, err := inspectTrees(f, tx)
	if err != nil {
		return nil, err
	}
	if toWrite {
		in.freelist(metaOf(tx).freelist())
		in.spans()
	}
	u := &unchecked{pages: f, txID: tx.ID(), uses: in.uses, spaces: in.spaces}
	for _, leaves := range in.spaces {
		u.left += len(leaves)
	}
	return u, nil
}

func inspectTrees(f pages, tx *bbolt.Tx) (*inspection, error) {
	info, err := f.file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() < tx.Size() {
		return nil, damaged(fmt.Sprintf("it is truncated to %d of %d bytes", info.Size(), tx.Size()))
	}
	in := &inspection{pages: f, uses: make([]use, tx.Size()/f.size), spaces: map[string][]leaf{}, inline: map[string]*page{}}
	in.claim(0, 2, asOther)
	in.tree(int64(tx.Cursor().Bucket().Root()), bounds{}, nil)
	return in, nil
}

func (in *inspection) claim(first, n int64, as use) {
	for id := first; id-first < n; id++ {
		if id < 0 || id >= int64(len(in.uses)) || in.uses[id] != unclaimed {
			panic(pageDamage(fmt.Sprintf("page %d is in two places, or past the end", id)))
		}
		in.uses[id] = as
	}
}

func (in *inspection) freelist(id int64) {
	for _, free := range in.freePages(id) {
		in.claim(free, 1, asFree)
	}
}

// freePages claims the pages that hold the list of free ones, and returns the list.
func (in *inspection) freePages(id int64) (free []int64) {
	if id == -1 { // bbolt rebuilds the list
		return nil
	}
	p := in.header(id)
	p.require(p.kind() == freelistPage, "is not the list of free pages")
	in.claim(id, p.span(), asOther)
	count := uint64(p.count())
	ids := p.bytes(headerSize, p.span()*in.size)
	if count == math.MaxUint16 {
		count = native.Uint64(ids)
		ids = ids[8:]
	}
	p.require(count <= uint64(len(ids)/8), "counts too many free pages")
	for i := range count {
		free = append(free, int64(native.Uint64(ids[8*i:])))
	}
	return free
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
// It adds a space's leaves to found, which is nil for the root tree, whose leaves hold the buckets.
func (in *inspection) tree(id int64, b bounds, found *[]leaf) (isLeaf bool) {
	in.claim(id, 1, asOther)
	p := in.header(id)
	switch kind := p.kind(); {
	case kind == branchPage:
		in.check(p, 0, b)
		in.children(p, b, found)
	case found == nil:
		p.require(kind == leafPage, "is not the list of spaces")
		in.check(p, bucketFlag, b)
		in.buckets(p)
	default:
		p.require(kind == leafPage || kind == 0, "is of no known kind")
		in.uses[id] = asLeaf
		*found = append(*found, leaf{id, b.low})
		return kind == leafPage
	}
	return false
}

func (in *inspection) check(p *page, flags uint32, b bounds) {
	in.claim(p.id+1, p.span()-1, asOther)
	p.load().checkLayout(flags)
	p.checkOrder(b)
}

func (in *inspection) children(p *page, b bounds, found *[]leaf) {
	leaves := 0 // all the children of a branch are of one kind, but one pointer may be damaged
	for i := range p.count() {
		if child := p.element(i).child; leaves == 2 {
			in.claim(child, 1, asLeaf)
			*found = append(*found, leaf{child, p.key(i)})
		} else if in.tree(child, p.boundsOf(i, b), found) {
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
		p.require(len(value) >= bucketSize, "holds a damaged bucket")
		p.require(wellNamed(p.key(i), native.Uint64(value[8:])), "has a damaged name of a space")
		if id := int64(native.Uint64(value)); id != 0 {
			p.require(len(value) == bucketSize, "holds a damaged bucket")
			var found []leaf
			in.tree(id, bounds{}, &found)
			in.spaces[string(p.key(i))] = found
		} else {
			inline := page{data: value[bucketSize:]}
			p.require(len(inline.data) >= headerSize && inline.kind() == leafPage, "holds a damaged bucket")
			p.require(inline.measure(0) == int64(len(inline.data)), "holds a damaged bucket")
			in.inline[string(p.key(i))] = &inline
			in.spaces[string(p.key(i))] = nil
		}
	}
}
