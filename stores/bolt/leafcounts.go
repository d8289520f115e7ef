package bolt

import (
	"bytes"
	"sort"
	"sync/atomic"

	"go.etcd.io/bbolt"
)

// leafCounts is the leaves that a space had at Open. bbolt trusts a leaf's count of
// entries, so one flipped bit there hides them by the dozen. The first read whose
// answer rests on a leaf being complete checks its count, which costs a read of 32
// bytes. It is safe for concurrent use, and panics on damage.
type leafCounts struct {
	pages
	leaves  []leaf
	checked []atomic.Bool
	left    atomic.Int64
}

func newLeafCounts(f pages, spaces map[string][]leaf) map[string]*leafCounts {
	all := make(map[string]*leafCounts, len(spaces))
	for space, leaves := range spaces {
		c := &leafCounts{pages: f, leaves: leaves, checked: make([]atomic.Bool, len(leaves))}
		c.left.Store(int64(len(leaves)))
		all[space] = c
	}
	return all
}

// pending reports whether there is anything to check. c may be nil.
func (c *leafCounts) pending() bool { return c != nil && c.left.Load() > 0 }

// check checks the leaves for the keys from first to last. An empty last is no bound.
func (c *leafCounts) check(b *bbolt.Bucket, first, last []byte) {
	above := sort.Search(len(c.leaves), func(i int) bool { return bytes.Compare(c.leaves[i].low, first) > 0 })
	for i := max(above-1, 0); i < len(c.leaves); i++ {
		if i >= above && len(last) > 0 && bytes.Compare(c.leaves[i].low, last) > 0 {
			return
		}
		if !c.checked[i].Load() {
			c.checkLeaf(b, i)
		}
	}
}

func (c *leafCounts) checkLeaf(b *bbolt.Bucket, i int) {
	l := c.leaves[i]
	p := c.start(l.id, headerSize+elementSize)
	if p.kind() != leafPage || p.element(0).key != p.tableEnd() {
		// A commit since Open may have freed the page, and used it for something else.
		p.require(b.Root() == 0 || c.leafFor(int64(b.Root()), l.low) != l.id, "has a damaged count of entries")
	}
	if !c.checked[i].Swap(true) {
		c.left.Add(-1)
	}
}

// leafFor returns the ID of the leaf for a key, in the tree under root.
func (f pages) leafFor(root int64, key []byte) int64 {
	p := f.header(root)
	for p.kind() == branchPage {
		p.load()
		p = f.header(p.element(p.childFor(key, false)).child)
	}
	return p.id
}
