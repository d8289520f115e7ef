package pages

import (
	"bytes"
	"sync/atomic"

	"go.etcd.io/bbolt"
)

// CountChecker checks the counts of the leaves that a space had when the file was opened.
// bbolt trusts a leaf's count of entries, so one flipped bit there hides them by the dozen.
// Each leaf is checked once, which costs a read of 32 bytes. It is safe for concurrent use.
type CountChecker struct {
	file      *File
	leaves    []leaf
	checked   []atomic.Bool // for each of leaves
	remaining atomic.Int64  // leaves not checked yet
}

// NewCountCheckers returns a checker for each space.
func NewCountCheckers(f *File, layout *Layout) map[string]*CountChecker {
	bySpace := make(map[string]*CountChecker, len(layout.leaves))
	for space, leaves := range layout.leaves {
		c := &CountChecker{file: f, leaves: leaves, checked: make([]atomic.Bool, len(leaves))}
		c.remaining.Store(int64(len(leaves)))
		bySpace[space] = c
	}
	return bySpace
}

// Pending reports whether any leaf is left to check. c may be nil.
func (c *CountChecker) Pending() bool { return c != nil && c.remaining.Load() > 0 }

// Check checks the leaves for the keys from first to last, both included. An empty last is
// no bound. b is the space's bucket in the reader's transaction.
func (c *CountChecker) Check(b *bbolt.Bucket, first, last []byte) {
	above := leafAbove(c.leaves, first)
	for i := max(above-1, 0); i < len(c.leaves); i++ {
		if i >= above && len(last) > 0 && bytes.Compare(c.leaves[i].low, last) > 0 {
			return
		}
		if !c.checked[i].Load() {
			c.checkLeaf(b, i)
		}
	}
}

// checkLeaf confirms a count by the first key, which begins where the table of elements ends.
func (c *CountChecker) checkLeaf(b *bbolt.Bucket, i int) {
	l := c.leaves[i]
	p := c.file.readStart(l.id, headerSize+elementSize)
	if p.kind() != leafPage || p.element(0).keyStart != p.tableEnd() {
		// A commit since Open may have freed the page, and used it for something else.
		stillInTree := b.Root() != 0 && c.file.leafFor(int64(b.Root()), l.low) == l.id
		p.require(!stillInTree, "has a damaged count of entries")
	}
	if !c.checked[i].Swap(true) {
		c.remaining.Add(-1)
	}
}

// leafFor returns the ID of the leaf for a key, in the tree under root.
func (f *File) leafFor(root int64, key []byte) int64 {
	p := f.readHeader(root)
	for p.kind() == branchPage {
		p.load()
		p = f.readHeader(p.element(p.childFor(key)).child)
	}
	return p.id
}
