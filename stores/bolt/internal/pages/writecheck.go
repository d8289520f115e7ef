package pages

import (
	"bytes"

	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/stores"
)

// WriteChecker checks each leaf that the file had when it was opened, before bbolt first
// rewrites or frees it. bbolt would allocate whatever a damaged leaf's sizes add up to. It
// is for one goroutine at a time.
type WriteChecker struct {
	file      *File
	uses      []use // by page ID
	remaining int   // leaves not checked yet

	// cache holds the pages that cacheTx has read, for the commits that share that transaction.
	cache   branchCache
	cacheTx *bbolt.Tx
}

// branchCache holds branches by their ID, and nil for a page that proved to be none.
type branchCache map[int64]*page

// NewWriteChecker returns a checker for the leaves of a layout. It records its progress
// there, so a layout can have only one.
func NewWriteChecker(f *File, layout *Layout) *WriteChecker {
	c := &WriteChecker{file: f, uses: layout.uses}
	for _, leaves := range layout.leaves {
		c.remaining += len(leaves)
	}
	return c
}

// BeforeWrites checks the leaves that sorted writes go to, as far as those are in the first
// one's space, whose bucket is b. It also checks the leaf after each, which confirms that the key
// does not belong there, and for a delete the leaf before, since bbolt may merge with either.
func (c *WriteChecker) BeforeWrites(b *bbolt.Bucket, writes []*stores.Write) {
	if c.remaining == 0 || b.Root() == 0 {
		return
	}
	if c.cacheTx != b.Tx() {
		c.cache = branchCache{}
		c.cacheTx = b.Tx()
	}
	t := tree{checker: c, root: int64(b.Root()), cache: c.cache, checkOrder: true}
	var current bounds // of the leaf that the last write went to
	checkedPrevious := false
	for i, w := range writes {
		if w.Space != writes[0].Space {
			break
		}
		if i == 0 || (current.high != nil && bytes.Compare(w.Key, current.high) >= 0) {
			current = t.checkLeafFor(w.Key)
			t.checkLeafFor(current.high)
			checkedPrevious = false
		}
		if w.Delete && !checkedPrevious {
			t.checkLeafBelow(current.low)
			checkedPrevious = true
		}
	}
}

// BeforeDrop checks all of a bucket's leaves. It leaves out the order of their keys, which
// freeing them does not rely on.
func (c *WriteChecker) BeforeDrop(b *bbolt.Bucket) {
	if c.remaining == 0 || b.Root() == 0 {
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
	var b bounds
	id := t.root
	for p := t.branch(id); p != nil; p = t.branch(id) {
		i := choose(p, key)
		id = p.element(i).child
		b = p.childBounds(i, b)
	}
	if t.checker.isUnchecked(id) {
		t.checkLeaf(id, b)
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

func (t tree) checkLeaf(id int64, b bounds) {
	c := t.checker
	p := c.file.readStart(id, c.file.PageSize)
	p.require(p.kind() == leafPage, "is not the leaf that it should be")
	p.checkLayout(entryFlags)
	end := id + 1 + p.overflow()
	p.require(end <= int64(len(c.uses)), "runs past the end")
	for _, use := range c.uses[id+1 : end] {
		p.require(use == useUnknown || use == useOther, "runs over another page")
	}
	if t.checkOrder {
		p.checkOrder(b)
	}
	c.uses[id] = useOther
	c.remaining--
}
