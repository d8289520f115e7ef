package bolt

import (
	"bytes"

	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/stores"
)

// unchecked is the leaves that the file had at Open. Each is checked once, before
// bbolt first rewrites or frees it, since bbolt allocates whatever a leaf's sizes
// add up to. Its methods panic on damage, and are for one goroutine at a time.
type unchecked struct {
	pages
	txID int // of the commit that uses describes
	uses []use
	left int
	// spaces has the same leaves, for reads to check.
	spaces map[string][]leaf

	// seen is shared by the commits of a group, which are one transaction.
	seen   map[int64]*page
	seenIn *bbolt.Tx
}

// beforeWrites checks the leaves that one space's sorted writes go to. It checks
// the next one too, which confirms that a key is not its own, and for a delete the one
// before, since bbolt may merge a leaf with either.
func (u *unchecked) beforeWrites(b *bbolt.Bucket, writes []*stores.Write) {
	if u.left == 0 || b.Root() == 0 {
		return
	}
	if u.seenIn != b.Tx() {
		u.seen = map[int64]*page{}
		u.seenIn = b.Tx()
	}
	d := descent{unchecked: u, root: int64(b.Root()), ordered: true, seen: u.seen}
	var at bounds
	merges := false
	for i, w := range writes {
		if w.Space != writes[0].Space {
			break
		}
		if i == 0 || at.high != nil && bytes.Compare(w.Key, at.high) >= 0 {
			at = d.reach(w.Key, false)
			merges = false
			d.reach(at.high, false)
		}
		if w.Delete && !merges {
			d.reach(at.low, true)
			merges = true
		}
	}
}

// beforeWalk checks all of a bucket's leaves, for a call that does not search them.
func (u *unchecked) beforeWalk(b *bbolt.Bucket) {
	if u.left == 0 || b.Root() == 0 {
		return
	}
	d := descent{unchecked: u, root: int64(b.Root()), seen: map[int64]*page{}}
	for at := d.reach(nil, false); at.high != nil; {
		at = d.reach(at.high, false)
	}
}

// descent finds leaves in a bucket's tree, as it was before the transaction.
type descent struct {
	*unchecked
	root    int64
	ordered bool            // whether to check the order of keys
	seen    map[int64]*page // branches, and nil for leaves that need no check
}

// reach checks the leaf for a key, or the one before the leaf that begins with it.
func (d descent) reach(key []byte, before bool) (b bounds) {
	id := d.root
	for p := d.branch(id); p != nil; p = d.branch(id) {
		i := p.childFor(key, before)
		id = p.element(i).child
		b = p.boundsOf(i, b)
	}
	if d.has(id) {
		d.check(d.header(id).load(), b)
	}
	return b
}

func (u *unchecked) has(id int64) bool { return id < int64(len(u.uses)) && u.uses[id] == asLeaf }

// branch returns nil for a leaf.
func (d descent) branch(id int64) *page {
	p, seen := d.seen[id]
	if !seen && !d.has(id) {
		if header := d.header(id); header.kind() == branchPage {
			p = header.load()
		}
		d.seen[id] = p
	}
	return p
}

func (d descent) check(leaf *page, b bounds) {
	leaf.require(leaf.kind() == leafPage, "is not the leaf that it should be")
	leaf.checkLayout(0)
	leaf.require(leaf.id+leaf.span() <= int64(len(d.uses)), "runs past the end")
	for _, use := range d.uses[leaf.id+1 : leaf.id+leaf.span()] {
		leaf.require(use == unclaimed || use == asOther, "runs over another page")
	}
	if d.ordered {
		leaf.checkOrder(b)
	}
	d.uses[leaf.id] = asOther
	d.left--
}
