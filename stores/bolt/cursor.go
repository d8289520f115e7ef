package bolt

import (
	"bytes"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/stores/kit/expiry"
)

// cursor keeps a bbolt cursor for each space that it has read, because finding a
// bucket and making a cursor cost as much as a lookup.
type cursor struct {
	tx      *bbolt.Tx
	counts  map[string]*leafCounts // nil for the writer, which checks whole leaves
	bySpace map[string]openSpace
	space   string
	openSpace

	origin, bound []byte // where the walk begins and ends
	reverse       bool
	// walking lasts until the walk's leaves are checked. One that is not exhausted
	// has come as far as last.
	walking, exhausted bool

	// Past a damaged key a walk could leave its range, or be resumed from that key for
	// ever. Order is checked where that shows: between the first two keys, and the last two.
	// In reverse it is checked at each key, since a leaf that counts too many entries is
	// then entered at the table of a later page.
	before, last []byte
	err          error
}

type openSpace struct {
	in     *bbolt.Cursor // nil for a space without a bucket
	leaves *leafCounts
}

const maxCursors = 1024

// enter points c.in at a space, and reports whether that has a bucket.
func (c *cursor) enter(space string) bool {
	if space != c.space {
		opened, known := c.bySpace[space]
		if !known {
			if b := c.tx.Bucket([]byte(space)); b != nil {
				opened = openSpace{b.Cursor(), c.counts[space]}
			}
			if c.bySpace == nil || len(c.bySpace) == maxCursors {
				c.bySpace = map[string]openSpace{}
			}
			c.bySpace[space] = opened
		}
		c.space = space
		c.openSpace = opened
	}
	return c.in != nil
}

// forget is for a space whose bucket was created or deleted.
func (c *cursor) forget(space string) {
	delete(c.bySpace, space)
	c.space = ""
	c.in = nil
}

func (c *cursor) Find(space string, key []byte) ([]byte, bool) {
	if c.walking {
		c.endWalk()
	}
	if !c.enter(space) {
		return nil, false
	}
	k, stored := c.in.Seek(key)
	if bytes.Equal(k, key) {
		return stored, true
	}
	if c.leaves.pending() {
		c.leaves.check(c.in.Bucket(), key, key)
	}
	return nil, false
}

func (c *cursor) Seek(space string, start, end []byte, reverse bool) (key, stored []byte) {
	c.endWalk()
	if !c.enter(space) {
		return nil, nil
	}
	c.reverse = reverse
	c.walking = c.leaves.pending()
	c.exhausted = false
	if !reverse {
		c.origin = start
		c.bound = end
		key, stored = c.in.Seek(start)
		if key != nil && string(key) < string(start) {
			return c.misplaced()
		}
		return c.below(key, stored)
	}
	c.origin = end
	c.bound = start
	key, stored = c.lastBelow(end)
	if key != nil && len(end) > 0 && string(key) >= string(end) {
		return c.misplaced()
	}
	return c.from(key, stored)
}

func (c *cursor) lastBelow(end []byte) (key, stored []byte) {
	if len(end) > 0 {
		key, _ = c.in.Seek(end)
		if key != nil {
			return c.in.Prev()
		}
	}
	return c.in.Last()
}

func (c *cursor) Next() (key, stored []byte) {
	if c.reverse {
		return c.from(c.in.Prev())
	}
	return c.below(c.in.Next())
}

// Skip compares only the last of the keys that it passes with the bound, while that is inside.
func (c *cursor) Skip() (skipped int, key, stored []byte) {
	var passed [16][]byte
	for {
		key, stored = c.in.Next()
		if _, plain := expiry.Plain(stored); !plain || skipped == len(passed) {
			break
		}
		passed[skipped] = key
		skipped++
	}
	if skipped > 0 && c.beyond(passed[skipped-1]) {
		c.exhausted = true
		return slices.IndexFunc(passed[:skipped], c.beyond), nil, nil
	}
	key, stored = c.below(key, stored)
	return skipped, key, stored
}

func (c *cursor) beyond(key []byte) bool { return len(c.bound) > 0 && string(key) >= string(c.bound) }

func (c *cursor) below(key, stored []byte) (_, _ []byte) {
	if c.beyond(key) {
		c.exhausted = true
		return nil, nil
	}
	return c.step(key, stored)
}

func (c *cursor) from(key, stored []byte) (_, _ []byte) {
	if string(key) < string(c.bound) {
		c.exhausted = true
		return nil, nil
	}
	return c.step(key, stored)
}

func (c *cursor) step(key, stored []byte) (_, _ []byte) {
	check := c.before == nil || c.reverse
	c.before = c.last
	c.last = key
	if len(key) > maxKey || check && !c.inOrder() {
		return c.misplaced()
	}
	return key, stored
}

func (c *cursor) inOrder() bool {
	if c.before == nil || c.last == nil {
		return true
	}
	order := bytes.Compare(c.before, c.last)
	return order != 0 && order > 0 == c.reverse
}

// endWalk guards its look at the keys, which may be what ended the walk with a fault.
func (c *cursor) endWalk() {
	if c.walking || c.before != nil && c.last != nil {
		if err := guard(c.checkWalk); err != nil {
			c.err = err
		}
	}
	c.walking = false
	c.before = nil
	c.last = nil
}

func (c *cursor) checkWalk() error {
	if !c.inOrder() {
		return errMisplaced
	}
	if !c.walking {
		return nil
	}
	reached := c.last
	if c.exhausted || reached == nil {
		reached = c.bound
	}
	if c.reverse {
		c.leaves.check(c.in.Bucket(), reached, c.origin)
	} else {
		c.leaves.check(c.in.Bucket(), c.origin, reached)
	}
	return nil
}

var errMisplaced = damaged("a key is out of order")

func (c *cursor) misplaced() (_, _ []byte) {
	c.err = errMisplaced
	return nil, nil
}

func (c *cursor) Spaces() (spaces []string) {
	root := c.tx.Cursor()
	for name, _ := root.First(); name != nil; name, _ = root.Next() {
		spaces = append(spaces, string(name))
	}
	return spaces
}

// Done has none of bbolt's errors to give: it panics instead.
func (c *cursor) Done() error {
	c.endWalk()
	err := c.err
	c.origin = nil
	c.bound = nil
	c.err = nil
	return err
}
