package bolt

import (
	"bytes"
	"encoding/binary"

	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/stores/bolt/internal/pages"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

// cursor is an [embedded.Cursor]. It keeps a bbolt cursor for each space that it has
// read, because finding a bucket and making a cursor cost as much as a lookup.
type cursor struct {
	tx            *bbolt.Tx
	countCheckers map[string]*pages.CountChecker
	bySpace       map[string]spaceCursor
	space         string // the one being read
	spaceCursor          // of that space
	// A query goes back and forth between an index and the records, so the space before is at hand too.
	previousSpace string
	previous      spaceCursor

	// The scan under way.
	from, to  []byte // its bounds, in the direction that it goes
	reverse   bool
	reachedTo bool // otherwise it has come as far as lastKey
	// mustCheckCounts says that the leaves it passes have to be checked when it ends.
	mustCheckCounts bool

	// Past a damaged key a scan could leave its range, or be resumed from that key for
	// ever. Order is checked where that shows: between the first two keys, and the last two.
	// In reverse it is checked at each key, since a leaf that counts too many entries is
	// then entered at the table of a later page.
	previousKey, lastKey []byte
	err                  error
}

// spaceCursor is what a cursor keeps for each space.
type spaceCursor struct {
	entries *bbolt.Cursor // nil for a space without a bucket
	counts  *pages.CountChecker
}

// maxCursors bounds cursor.bySpace, which starts again when it is full.
const maxCursors = 1024

var errOutOfOrder = pages.Damaged("a key is out of order")

// useSpace points c.entries at a space, and reports whether that has a bucket.
func (c *cursor) useSpace(space string) bool {
	if space == c.space {
		return c.entries != nil
	}
	opened := c.previous
	if space != c.previousSpace {
		opened = c.openSpace(space)
	}
	c.previousSpace = c.space
	c.previous = c.spaceCursor
	c.space = space
	c.spaceCursor = opened
	return c.entries != nil
}

func (c *cursor) openSpace(space string) spaceCursor {
	opened, known := c.bySpace[space]
	if !known {
		if b := c.tx.Bucket([]byte(space)); b != nil {
			opened = spaceCursor{entries: b.Cursor(), counts: c.countCheckers[space]}
		}
		if c.bySpace == nil || len(c.bySpace) == maxCursors {
			c.bySpace = map[string]spaceCursor{}
		}
		c.bySpace[space] = opened
	}
	return opened
}

func (c *cursor) Find(space string, key []byte) ([]byte, bool) {
	if c.mustCheckCounts {
		c.endScan()
	}
	if !c.useSpace(space) {
		return nil, false
	}
	found, stored := c.entries.Seek(key)
	if bytes.Equal(found, key) {
		return stored, true
	}
	// The key may only seem absent, because its leaf counts too few entries.
	if c.counts.Pending() {
		c.counts.Check(c.entries.Bucket(), key, key)
	}
	return nil, false
}

func (c *cursor) Seek(space string, start, end []byte, reverse bool) (key, stored []byte) {
	c.endScan()
	if !c.useSpace(space) {
		return nil, nil
	}
	c.reverse = reverse
	c.mustCheckCounts = c.counts.Pending()
	c.reachedTo = false
	if !reverse {
		c.from = start
		c.to = end
		key, stored = c.entries.Seek(start)
		if key != nil && string(key) < string(start) {
			return c.failOutOfOrder()
		}
		return c.acceptForward(key, stored)
	}
	c.from = end
	c.to = start
	key, stored = c.lastBelow(end)
	if key != nil && len(end) > 0 && string(key) >= string(end) {
		return c.failOutOfOrder()
	}
	return c.acceptReverse(key, stored)
}

// lastBelow moves to the last entry below end. An empty end is no bound.
func (c *cursor) lastBelow(end []byte) (key, stored []byte) {
	if len(end) > 0 {
		key, _ = c.entries.Seek(end)
		if key != nil {
			return c.entries.Prev()
		}
	}
	return c.entries.Last()
}

func (c *cursor) Next() (key, stored []byte) {
	if c.reverse {
		return c.acceptReverse(c.entries.Prev())
	}
	return c.acceptForward(c.entries.Next())
}

// maxSkipped bounds one Skip, so that its caller gets to look at its context.
const maxSkipped = 256

// Skip implements [embedded.Skipper].
func (c *cursor) Skip() (skipped int, key, stored []byte) {
	entries := c.entries
	for {
		key, stored = entries.Next()
		if _, expires, ok := expiry.Split(stored); !ok || expires != 0 || skipped == maxSkipped {
			break
		}
		if !belowByWords(key, c.to) && c.pastEnd(key) {
			break
		}
		skipped++
	}
	key, stored = c.acceptForward(key, stored)
	return skipped, key, stored
}

// belowByWords is true only if key is below end. It makes no call, and settles the usual
// count, that of one short value in an index. For any other key it may be false.
func belowByWords(key, end []byte) bool {
	n := len(end)
	return n >= 8 && n <= 16 && len(key) >= n &&
		binary.BigEndian.Uint64(key) <= binary.BigEndian.Uint64(end) &&
		binary.BigEndian.Uint64(key[n-8:]) < binary.BigEndian.Uint64(end[n-8:])
}

// pastEnd reports whether a forward scan has left its range at key.
func (c *cursor) pastEnd(key []byte) bool { return len(c.to) > 0 && string(key) >= string(c.to) }

// acceptForward returns the entry that a forward scan has moved to, or nils if that ends the scan.
func (c *cursor) acceptForward(key, stored []byte) (_, _ []byte) {
	if c.pastEnd(key) {
		c.reachedTo = true
		return nil, nil
	}
	return c.accept(key, stored)
}

// acceptReverse is acceptForward for a scan in reverse.
func (c *cursor) acceptReverse(key, stored []byte) (_, _ []byte) {
	if string(key) < string(c.to) {
		c.reachedTo = true
		return nil, nil
	}
	return c.accept(key, stored)
}

// accept records a key that is within the range, and fails the scan if the key is damaged.
func (c *cursor) accept(key, stored []byte) (_, _ []byte) {
	checkOrder := c.previousKey == nil || c.reverse
	c.previousKey = c.lastKey
	c.lastKey = key
	if len(key) > bbolt.MaxKeySize || (checkOrder && !c.lastKeysInOrder()) {
		return c.failOutOfOrder()
	}
	return key, stored
}

func (c *cursor) lastKeysInOrder() bool {
	if c.previousKey == nil || c.lastKey == nil {
		return true
	}
	order := bytes.Compare(c.previousKey, c.lastKey)
	if c.reverse {
		return order > 0
	}
	return order < 0
}

func (c *cursor) failOutOfOrder() (_, _ []byte) {
	c.err = errOutOfOrder
	return nil, nil
}

// endScan makes the checks that are due when a scan ends. It recovers from faults itself,
// since it may be running because one of these very keys has caused a fault.
func (c *cursor) endScan() {
	if c.mustCheckCounts || (c.previousKey != nil && c.lastKey != nil) {
		if err := recoverDamage(c.checkScan); err != nil {
			c.err = err
		}
	}
	c.mustCheckCounts = false
	c.previousKey = nil
	c.lastKey = nil
}

// checkScan checks the order of a scan's last two keys, and the counts of the leaves that it passed.
func (c *cursor) checkScan() error {
	if !c.lastKeysInOrder() {
		return errOutOfOrder
	}
	if !c.mustCheckCounts {
		return nil
	}
	reached := c.lastKey
	if c.reachedTo || reached == nil {
		reached = c.to
	}
	if c.reverse {
		c.counts.Check(c.entries.Bucket(), reached, c.from)
	} else {
		c.counts.Check(c.entries.Bucket(), c.from, reached)
	}
	return nil
}

func (c *cursor) Spaces() []string {
	var spaces []string
	root := c.tx.Cursor()
	for name, _ := root.First(); name != nil; name, _ = root.Next() {
		spaces = append(spaces, string(name))
	}
	return spaces
}

// Done returns the damage that the cursor has found. bbolt's reads have no errors: they panic.
func (c *cursor) Done() error {
	c.endScan()
	err := c.err
	c.from = nil
	c.to = nil
	c.err = nil
	return err
}
