package memory

import (
	"github.com/tidwall/btree"

	"github.com/kvmap/kvmap/stores"
)

// cursor is an [embedded.Cursor] on a tree that holds the entries of all spaces.
type cursor struct {
	tree *btree.BTreeG[item]
	iter btree.IterG[item]
	scan stores.Range // the one under way
}

func (c *cursor) Find(space string, key []byte) ([]byte, bool) {
	it, found := c.tree.Get(item{space: space, key: key})
	return it.stored, found
}

func (c *cursor) Seek(space string, start, end []byte, reverse bool) (key, stored []byte) {
	c.iter.Init(c.tree, false)
	c.scan = stores.Range{Space: space, Start: start, End: end, Reverse: reverse}
	if !reverse {
		return c.entry(c.iter.Seek(item{space: space, key: start}))
	}
	bound := item{space: space, key: end}
	if len(end) == 0 {
		bound = after(space)
	}
	if c.iter.Seek(bound) {
		return c.entry(c.iter.Prev())
	}
	// Nothing follows the range, so it ends with the tree.
	c.iter.Init(c.tree, false)
	return c.entry(c.iter.Last())
}

func (c *cursor) Next() (key, stored []byte) {
	if c.scan.Reverse {
		return c.entry(c.iter.Prev())
	}
	return c.entry(c.iter.Next())
}

// entry returns where the scan has moved to, given the result of that move.
func (c *cursor) entry(valid bool) (key, stored []byte) {
	it := c.iter.Item()
	if !valid || it.space != c.scan.Space || !stores.Within(it.key, c.scan.Start, c.scan.End) {
		return nil, nil
	}
	return it.key, it.stored
}

func (c *cursor) Spaces() (spaces []string) {
	c.iter.Init(c.tree, false)
	for ok := c.iter.First(); ok; ok = c.iter.Seek(after(c.iter.Item().space)) {
		spaces = append(spaces, c.iter.Item().space)
	}
	return spaces
}

func (c *cursor) Done() error {
	c.scan = stores.Range{}
	return nil
}

// after returns an item between a space's entries and those of the next.
func after(space string) item { return item{space: space + "\x00"} }
