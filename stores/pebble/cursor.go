package pebble

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// cursor is an [embedded.Cursor]. What it opens in Pebble stays open until Done.
type cursor struct {
	from     pebble.Reader
	prefixes prefixTable
	cleaner  *tombstoneCleaner
	err      error // the first since the last Done

	finds      int              // since the last Done
	firstValue io.Closer        // holds the value of the first Find
	findIter   *pebble.Iterator // serves the later ones
	key, end   []byte           // buffers for keys with their prefix

	scanIter    *pebble.Iterator
	scanOptions pebble.IterOptions // a field, to save an allocation
	prefixLen   int
	reverse     bool
}

func (c *cursor) Find(space string, key []byte) (stored []byte, found bool) {
	prefix, known := c.prefixes[space]
	if !known || c.err != nil {
		return nil, false
	}
	c.key = append(append(c.key[:0], prefix...), key...)
	c.finds++
	if c.finds > 1 {
		return c.findWithIterator()
	}
	stored, value, err := c.from.Get(c.key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, false
	}
	if err != nil {
		c.fail(err)
		return nil, false
	}
	c.firstValue = value
	return stored, true
}

// findWithIterator looks up c.key. An iterator costs more to set up than a Get. But it
// keeps its tables open, steps on to a key that is near the last, and unlike Get
// asks the filters of the last level before it reads a block for an absent key.
func (c *cursor) findWithIterator() (stored []byte, found bool) {
	if c.findIter == nil {
		c.findIter, c.err = c.from.NewIter(&pebble.IterOptions{UseL6Filters: true})
		if c.err != nil {
			return nil, false
		}
	}
	if !c.findIter.SeekPrefixGE(c.key) { // to Pebble's default comparer, a key's prefix is the whole key
		c.fail(c.findIter.Error())
		return nil, false
	}
	stored, err := c.findIter.ValueAndErr()
	if err != nil {
		c.fail(err)
		return nil, false
	}
	return stored, true
}

func (c *cursor) Seek(space string, start, end []byte, reverse bool) (key, stored []byte) {
	prefix, known := c.prefixes[space]
	if !known || c.err != nil {
		return nil, nil
	}
	c.key = append(append(c.key[:0], prefix...), start...)
	c.end = append(append(c.end[:0], prefix...), end...)
	if len(end) == 0 {
		c.end = appendPrefixEnd(c.end[:0], prefix)
	}
	if c.scanIter != nil {
		c.scanIter.SetBounds(c.key, c.end)
		c.scanIter.ResetStats()
	} else {
		c.scanOptions = pebble.IterOptions{LowerBound: c.key, UpperBound: c.end}
		c.scanIter, c.err = c.from.NewIter(&c.scanOptions)
		if c.err != nil {
			return nil, nil
		}
	}
	c.prefixLen = len(prefix)
	c.reverse = reverse
	first := c.scanIter.First
	if reverse {
		first = c.scanIter.Last
	}
	valid := first()
	c.reportSkipped()
	return c.entry(valid)
}

func (c *cursor) Next() (key, stored []byte) {
	if c.reverse {
		return c.entry(c.scanIter.Prev())
	}
	return c.entry(c.scanIter.Next())
}

// entry returns where the scan has moved to, given the result of that move.
func (c *cursor) entry(valid bool) (key, stored []byte) {
	if !valid {
		c.fail(c.scanIter.Error())
		return nil, nil
	}
	stored, err := c.scanIter.ValueAndErr()
	if err != nil {
		c.fail(err)
		return nil, nil
	}
	return c.scanIter.Key()[c.prefixLen:], stored
}

func (c *cursor) Spaces() []string { return slices.Sorted(maps.Keys(c.prefixes)) }

func (c *cursor) Done() error {
	if c.firstValue != nil {
		c.fail(c.firstValue.Close())
	}
	for _, iter := range [...]*pebble.Iterator{c.scanIter, c.findIter} {
		if iter != nil {
			c.fail(iter.Close())
		}
	}
	err := c.err
	c.finds = 0
	c.firstValue = nil
	c.scanIter = nil
	c.findIter = nil
	c.err = nil
	if err != nil {
		return explain(err)
	}
	return nil
}

// fail keeps err for Done, unless it is nil or another came first.
func (c *cursor) fail(err error) { c.err = cmp.Or(c.err, err) }
