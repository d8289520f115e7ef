package pages

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"

	"go.etcd.io/bbolt"
)

// Layout is where a file's leaves were after one commit.
type Layout struct {
	// TxID is the ID of that commit.
	TxID int

	uses   []use             // by page ID
	leaves map[string][]leaf // of each space, in the order of their keys
}

// use is what a page has been found to be.
type use uint8

const (
	useUnknown use = iota // nothing that has been read points to it
	useFree
	useUncheckedLeaf // a leaf of a space
	useOther
)

// leaf is a page of entries, with the first key that its parent gives it.
type leaf struct {
	id  int64
	low []byte
}

// leafAbove returns the index of the first leaf that begins above key.
func leafAbove(leaves []leaf, key []byte) int {
	return sort.Search(len(leaves), func(i int) bool { return bytes.Compare(leaves[i].low, key) > 0 })
}

func boundsOf(leaves []leaf, i int) bounds {
	if i+1 == len(leaves) {
		return bounds{low: leaves[i].low}
	}
	return bounds{low: leaves[i].low, high: leaves[i+1].low}
}

// Spaces lists the names of the top-level buckets, in order.
func (l *Layout) Spaces() []string { return slices.Sorted(maps.Keys(l.leaves)) }

// IsEmpty reports whether the file has no bucket.
func (l *Layout) IsEmpty() bool { return len(l.leaves) == 0 }

// Inspect looks for the damage that no recover could contain: a cycle of pages overflows
// bbolt's stack, a wrong count exhausts memory, and a page that is in two places gets
// overwritten. It reads the branch pages, which are a few in a thousand, and requires that
// no page has two uses. With forWriting, that covers the free pages too.
//
// A page that does not have its own ID is passed over. bbolt refuses that itself,
// and the rest of the file stays readable.
func Inspect(f *File, tx *bbolt.Tx, forWriting bool) (*Layout, error) {
	in, err := inspectBranches(f, tx)
	if err != nil {
		return nil, err
	}
	if forWriting {
		in.markFreePages(tx)
		in.markLeafOverflow()
	}
	return in.Layout, nil
}

// inspector builds a Layout.
type inspector struct {
	*Layout
	file *File
	// inline has the one leaf of each space that is too small for a page of its own.
	inline map[string]*page
	// visitBucket, if set, is told of each top-level bucket, which is then not walked.
	visitBucket func(name []byte, sequence uint64)
}

// ListBuckets reads the top-level buckets with the checks of Inspect, and nothing inside them.
// So it takes a file with any contents.
func ListBuckets(f *File, tx *bbolt.Tx, visit func(name []byte, sequence uint64)) error {
	_, err := walkFile(f, tx, visit)
	return err
}

func inspectBranches(f *File, tx *bbolt.Tx) (*inspector, error) { return walkFile(f, tx, nil) }

func walkFile(f *File, tx *bbolt.Tx, visitBucket func([]byte, uint64)) (*inspector, error) {
	info, err := f.Handle.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() < tx.Size() {
		return nil, Damaged(fmt.Sprintf("it is truncated to %d of %d bytes", info.Size(), tx.Size()))
	}
	in := &inspector{
		Layout: &Layout{TxID: tx.ID(), uses: make([]use, tx.Size()/f.PageSize), leaves: map[string][]leaf{}},
		file:   f,
		inline: map[string]*page{},

		visitBucket: visitBucket,
	}
	in.mark(0, metaPages, useOther)
	in.walkTree(int64(tx.Cursor().Bucket().Root()), bounds{}, nil)
	return in, nil
}

// mark records the use of n pages, which must have none yet.
func (in *inspector) mark(first, n int64, as use) {
	for id := first; id-first < n; id++ {
		if id < 0 || id >= int64(len(in.uses)) || in.uses[id] != useUnknown {
			panic(Damage(fmt.Sprintf("page %d is in two places, or past the end", id)))
		}
		in.uses[id] = as
	}
}

func (in *inspector) markFreePages(tx *bbolt.Tx) {
	for _, id := range in.readFreelist(tx) {
		in.mark(id, 1, useFree)
	}
}

// readFreelist returns the IDs of the free pages, and marks the pages that hold the list.
func (in *inspector) readFreelist(tx *bbolt.Tx) []int64 {
	id := metaOf(tx).freelist()
	if id == -1 { // none is stored, and bbolt rebuilds it
		return nil
	}
	p := in.file.readHeader(id)
	p.require(p.kind() == freelistPage, "is not the list of free pages")
	in.mark(id, 1+p.overflow(), useOther)
	count := uint64(p.count())
	ids := p.bytes(headerSize, (1+p.overflow())*in.file.PageSize)
	if count == math.MaxUint16 { // too large for the header, so it precedes the IDs
		count = native.Uint64(ids)
		ids = ids[8:]
	}
	p.require(count <= uint64(len(ids)/8), "counts too many free pages")
	var free []int64
	for i := range count {
		free = append(free, int64(native.Uint64(ids[8*i:])))
	}
	return free
}

// maxOverflowReads is how many leaves' headers markLeafOverflow reads. More would make
// opening a file of large values slow.
const maxOverflowReads = 4096

// markLeafOverflow marks the overflow pages of leaves, to find one that is also listed as
// free. A leaf that is followed by another page of a tree has none, and is not read.
func (in *inspector) markLeafOverflow() {
	reads := 0
	for id := int64(0); id+1 < int64(len(in.uses)) && reads < maxOverflowReads; id++ {
		following := in.uses[id+1]
		if in.uses[id] != useUncheckedLeaf || (following != useUnknown && following != useFree) {
			continue
		}
		reads++
		if p := in.file.readHeader(id); p.kind() == leafPage {
			in.mark(id+1, p.overflow(), useOther)
		}
	}
}

// walkTree marks the pages from id down, and reports whether id is a leaf of a space. It adds
// a space's leaves to found. That is nil for the root tree, whose leaves hold the buckets.
func (in *inspector) walkTree(id int64, b bounds, found *[]leaf) (isLeaf bool) {
	in.mark(id, 1, useOther)
	p := in.file.readHeader(id)
	kind := p.kind()
	if kind == branchPage {
		in.checkPage(p, entryFlags, b)
		in.walkChildren(p, b, found)
		return false
	}
	if found == nil {
		p.require(kind == leafPage, "is not the list of spaces")
		in.checkPage(p, bucketFlags, b)
		for i := range p.count() {
			in.walkBucket(p, i)
		}
		return false
	}
	p.require(kind == leafPage || kind == 0, "is of no known kind")
	in.uses[id] = useUncheckedLeaf
	*found = append(*found, leaf{id: id, low: b.low})
	return kind == leafPage
}

// checkPage checks all of a branch or leaf, and marks its overflow pages.
func (in *inspector) checkPage(p *page, flags uint32, b bounds) {
	in.mark(p.id+1, p.overflow(), useOther)
	p.load()
	p.checkLayout(flags)
	p.checkOrder(b)
}

// walkChildren avoids reading leaves. All the children of a branch are of one kind, so once
// two have proved to be leaves, the rest are taken for leaves. One would not be proof, since
// its pointer may be the damaged one.
func (in *inspector) walkChildren(branch *page, b bounds, found *[]leaf) {
	leavesSeen := 0
	for i := range branch.count() {
		child := branch.element(i).child
		if leavesSeen == 2 {
			in.mark(child, 1, useUncheckedLeaf)
			*found = append(*found, leaf{id: child, low: branch.key(i)})
		} else if in.walkTree(child, branch.childBounds(i, b), found) {
			leavesSeen++
		}
	}
}

// walkBucket walks the space that is element i of a leaf of the root tree. Its value is the ID
// of its root page (8 bytes) and its sequence number (8). If the ID is 0, its one leaf follows.
func (in *inspector) walkBucket(p *page, i int) {
	const bucketSize = 16
	const problem = "holds a damaged bucket"
	e := p.element(i)
	name := p.key(i)
	value := p.bytes(e.keyEnd, e.end)
	p.require(len(value) >= bucketSize, problem)
	sequence := native.Uint64(value[8:])
	if in.visitBucket != nil {
		in.visitBucket(name, sequence)
		return
	}
	p.require(in.file.ValidBucket(name, sequence), "has a damaged name of a space")

	var found []leaf
	if root := int64(native.Uint64(value)); root != 0 {
		p.require(len(value) == bucketSize, problem)
		in.walkTree(root, bounds{}, &found)
	} else {
		inline := &page{data: value[bucketSize:]}
		p.require(len(inline.data) >= headerSize && inline.kind() == leafPage, problem)
		p.require(inline.checkTable(entryFlags) == int64(len(inline.data)), problem)
		in.inline[string(name)] = inline
	}
	in.leaves[string(name)] = found
}
