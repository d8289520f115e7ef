package pages

import (
	"bytes"
	"maps"
	"sync"
	"sync/atomic"

	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/stores"
)

// WriteChecker checks each leaf that the file had when it was opened, before bbolt first
// rewrites or frees it. bbolt would allocate whatever a damaged leaf's sizes add up to. It
// is safe for concurrent use.
type WriteChecker struct {
	file      *File
	remaining atomic.Int64 // leaves not checked yet

	mu     sync.Mutex
	uses   []use             // by page ID
	leaves map[string][]leaf // by space
}

// branchCache holds branches by their ID, and nil for a page that proved to be none.
type branchCache map[int64]*page

// NewWriteChecker returns a checker for the leaves of a layout. It records its progress
// there, so a layout can have only one.
func NewWriteChecker(f *File, layout *Layout) *WriteChecker {
	c := &WriteChecker{file: f, leaves: maps.Clone(layout.leaves), uses: layout.uses}
	for _, leaves := range layout.leaves {
		c.remaining.Add(int64(len(leaves)))
	}
	return c
}

// BeforeLogging checks the leaves that a [BucketChecker] is likely to check for these writes, while
// the writes can still be refused. It goes by where the leaves were at Open, so it reads no branch.
func (c *WriteChecker) BeforeLogging(writes []*stores.Write) {
	if c.remaining.Load() == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var leaves []leaf
	for i, w := range writes {
		if i == 0 || w.Space != writes[i-1].Space {
			leaves = c.pendingLeaves(w.Space)
		}
		above := leafAbove(leaves, w.Key)
		first := above - 1
		if w.Delete {
			first--
		}
		for at := max(first, 0); at <= above && at < len(leaves); at++ {
			if c.isUnchecked(leaves[at].id) {
				c.checkLeaf(leaves[at].id, boundsOf(leaves, at), true)
			}
		}
	}
}

// pendingLeaves returns a space's leaves from the first that is not checked yet.
func (c *WriteChecker) pendingLeaves(space string) []leaf {
	leaves := c.leaves[space]
	for len(leaves) > 0 && !c.isUnchecked(leaves[0].id) {
		leaves = leaves[1:]
		c.leaves[space] = leaves
	}
	return leaves
}

// BucketChecker checks the leaves that ascending writes to one bucket go to.
type BucketChecker struct {
	tree
	started         bool
	current         bounds // of the leaf that the last write went to
	checkedPrevious bool
}

// ForBucket returns a checker for one transaction's writes to a bucket. It is nil if there is nothing to check.
func (c *WriteChecker) ForBucket(b *bbolt.Bucket) *BucketChecker {
	if c.remaining.Load() == 0 || b.Root() == 0 {
		return nil
	}
	return &BucketChecker{tree: tree{checker: c, root: int64(b.Root()), cache: branchCache{}, checkOrder: true}}
}

// BeforeWrite checks the leaf that a key belongs in. It also checks the leaf after that, which confirms
// that the key does not belong there, and for a delete the leaf before, since bbolt may merge with either.
func (c *BucketChecker) BeforeWrite(key []byte, isDelete bool) {
	if c == nil {
		return
	}
	if !c.started || (c.current.high != nil && bytes.Compare(key, c.current.high) >= 0) {
		c.started = true
		c.current = c.checkLeafFor(key)
		c.checkLeafFor(c.current.high)
		c.checkedPrevious = false
	}
	if isDelete && !c.checkedPrevious {
		c.checkLeafBelow(c.current.low)
		c.checkedPrevious = true
	}
}

// BeforeDrop checks all of a bucket's leaves. It leaves out the order of their keys, which
// freeing them does not rely on.
func (c *WriteChecker) BeforeDrop(b *bbolt.Bucket) {
	if c.remaining.Load() == 0 || b.Root() == 0 {
		return
	}
	t := tree{checker: c, root: int64(b.Root()), cache: branchCache{}}
	current := t.checkLeafFor(nil)
	for current.high != nil {
		current = t.checkLeafFor(current.high)
	}
}

func (c *WriteChecker) isUnchecked(id int64) bool {
	return id < int64(len(c.uses)) && c.uses[id] == useUncheckedLeaf
}

// tree is a bucket's pages, as they were before the transaction.
type tree struct {
	checker    *WriteChecker
	root       int64
	cache      branchCache
	checkOrder bool // whether to check the order of a leaf's keys
}

// checkLeafFor checks the leaf that key belongs in, and returns its bounds.
func (t tree) checkLeafFor(key []byte) bounds { return t.descend(key, (*page).childFor) }

// checkLeafBelow checks the leaf before the one that begins with key.
func (t tree) checkLeafBelow(key []byte) { t.descend(key, (*page).childBelow) }

// descend checks the leaf that it reaches by taking the chosen child of each branch.
func (t tree) descend(key []byte, choose func(branch *page, key []byte) int) bounds {
	t.checker.mu.Lock()
	defer t.checker.mu.Unlock()
	var b bounds
	id := t.root
	for p := t.branch(id); p != nil; p = t.branch(id) {
		i := choose(p, key)
		id = p.element(i).child
		b = p.childBounds(i, b)
	}
	if t.checker.isUnchecked(id) {
		t.checker.checkLeaf(id, b, t.checkOrder)
	}
	return b
}

// branch returns nil for a leaf.
func (t tree) branch(id int64) *page {
	p, cached := t.cache[id]
	if cached || t.checker.isUnchecked(id) {
		return p
	}
	p = t.checker.file.readHeader(id)
	if p.kind() != branchPage {
		t.cache[id] = nil
		return nil
	}
	p.load()
	t.cache[id] = p
	return p
}

// checkLeaf is called with c.mu held.
func (c *WriteChecker) checkLeaf(id int64, b bounds, checkOrder bool) {
	p := c.file.readStart(id, c.file.PageSize)
	p.require(p.kind() == leafPage, "is not the leaf that it should be")
	p.checkLayout(entryFlags)
	end := id + 1 + p.overflow()
	p.require(end <= int64(len(c.uses)), "runs past the end")
	for _, use := range c.uses[id+1 : end] {
		p.require(use == useUnknown || use == useOther, "runs over another page")
	}
	if checkOrder {
		p.checkOrder(b)
	}
	c.uses[id] = useOther
	c.remaining.Add(-1)
}
