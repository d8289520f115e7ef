package pebble

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

type cursor struct {
	from   pebble.Reader
	spaces spaces
	err    error

	finds      int              // since the last Done
	value      io.Closer        // of the first Find
	points     *pebble.Iterator // for the others
	key, limit []byte           // scratch

	iter    *pebble.Iterator
	options pebble.IterOptions
	prefix  int // length
	reverse bool
}

func (c *cursor) Find(space string, key []byte) (stored []byte, found bool) {
	prefix, known := c.spaces[space]
	if !known || c.err != nil {
		return nil, false
	}
	c.key = append(append(c.key[:0], prefix...), key...)
	c.finds++
	if c.finds > 1 {
		return c.findAnother()
	}
	stored, value, err := c.from.Get(c.key)
	if err == nil {
		c.value = value
	} else if !errors.Is(err, pebble.ErrNotFound) {
		c.note(err)
	}
	return stored, err == nil
}

// findAnother uses an iterator, which costs more to set up than a Get. But it
// keeps its tables open, steps on to a key that is near the last, and unlike Get
// asks the filters of the last level before it reads a block for an absent key.
func (c *cursor) findAnother() (stored []byte, found bool) {
	if c.points == nil {
		c.points, c.err = c.from.NewIter(&pebble.IterOptions{UseL6Filters: true})
		if c.err != nil {
			return nil, false
		}
	}
	if !c.points.SeekPrefixGE(c.key) { // a key's prefix is all of it
		c.note(c.points.Error())
		return nil, false
	}
	stored, err := c.points.ValueAndErr()
	c.note(err)
	return stored, err == nil
}

func (c *cursor) Seek(space string, start, end []byte, reverse bool) (key, stored []byte) {
	prefix, known := c.spaces[space]
	if !known || c.err != nil {
		return nil, nil
	}
	c.key = append(append(c.key[:0], prefix...), start...)
	c.limit = append(append(c.limit[:0], prefix...), end...)
	if len(end) == 0 {
		c.limit = appendLimit(c.limit[:0], prefix)
	}
	if c.iter != nil {
		c.iter.SetBounds(c.key, c.limit)
	} else {
		c.options = pebble.IterOptions{LowerBound: c.key, UpperBound: c.limit}
		c.iter, c.err = c.from.NewIter(&c.options)
		if c.err != nil {
			return nil, nil
		}
	}
	c.prefix = len(prefix)
	c.reverse = reverse
	if reverse {
		return c.entry(c.iter.Last())
	}
	return c.entry(c.iter.First())
}

func (c *cursor) Next() (key, stored []byte) {
	if c.reverse {
		return c.entry(c.iter.Prev())
	}
	return c.entry(c.iter.Next())
}

func (c *cursor) entry(valid bool) (key, stored []byte) {
	if !valid {
		c.note(c.iter.Error())
		return nil, nil
	}
	stored, err := c.iter.ValueAndErr()
	if err != nil {
		c.note(err)
		return nil, nil
	}
	return c.iter.Key()[c.prefix:], stored
}

func (c *cursor) Spaces() []string { return slices.Sorted(maps.Keys(c.spaces)) }

func (c *cursor) Done() error {
	if c.value != nil {
		c.note(c.value.Close())
	}
	for _, iter := range [...]*pebble.Iterator{c.iter, c.points} {
		if iter != nil {
			c.note(iter.Close())
		}
	}
	err := c.err
	c.finds = 0
	c.value = nil
	c.iter = nil
	c.points = nil
	c.err = nil
	if err != nil {
		return explain(err)
	}
	return nil
}

func (c *cursor) note(err error) { c.err = cmp.Or(c.err, err) }
