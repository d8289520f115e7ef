package bolt

import (
	"bytes"
	"slices"

	"github.com/kvmap/kvmap/stores/bolt/internal/memtable"
)

// tables holds the commits that are in the log and may not be in the file.
type tables struct {
	active *memtable.Table // takes new commits
	frozen *memtable.Table // is older, and a checkpoint is moving it into the file
}

func (t tables) isEmpty() bool { return t.active == nil && t.frozen == nil }

func (t tables) hadPut(space string) bool { return t.active.HadPut(space) || t.frozen.HadPut(space) }

// layeredCursor is an [embedded.Cursor] that reads the tables on top of the file.
type layeredCursor struct {
	tables
	file cursor

	// The scan under way. Each side is at its next entry, except that the file's
	// has been returned if fileKeyUsed is set.
	logged              memtable.Iterator
	fileKey, fileStored []byte
	fileKeyUsed         bool
	reverse             bool
	skippedDeletes      int
}

func (c *layeredCursor) Find(space string, key []byte) ([]byte, bool) {
	stored, found := c.active.Find(space, key)
	if !found {
		stored, found = c.frozen.Find(space, key)
	}
	if !found {
		return c.file.Find(space, key)
	}
	return stored, len(stored) > 0
}

func (c *layeredCursor) Seek(space string, start, end []byte, reverse bool) (key, stored []byte) {
	c.reverse = reverse
	c.logged.Seek(space, start, end, reverse, c.active, c.frozen)
	c.fileKey, c.fileStored = c.file.Seek(space, start, end, reverse)
	c.fileKeyUsed = false
	return c.Next()
}

func (c *layeredCursor) Next() (key, stored []byte) {
	for {
		if c.fileKeyUsed && c.fileKey != nil {
			c.fileKey, c.fileStored = c.file.Next()
		}
		order := c.order()
		c.fileKeyUsed = order <= 0
		if order < 0 {
			return c.fileKey, c.fileStored
		}
		key = c.logged.Key
		stored = c.logged.Stored
		c.logged.Next()
		if len(stored) > 0 {
			return key, stored
		}
		c.skippedDeletes++
	}
}

// order is negative if the scan comes to the file's key first, and 0 if a logged write replaces that.
func (c *layeredCursor) order() int {
	switch {
	case c.logged.Key == nil:
		return -1
	case c.fileKey == nil:
		return 1
	case c.reverse:
		return bytes.Compare(c.logged.Key, c.fileKey)
	}
	return bytes.Compare(c.fileKey, c.logged.Key)
}

// Skip implements [embedded.Skipper]. It skips only where no logged write is left in the range.
func (c *layeredCursor) Skip() (skipped int, key, stored []byte) {
	if c.logged.Key == nil && c.fileKeyUsed && c.fileKey != nil {
		skipped, c.fileKey, c.fileStored = c.file.Skip()
		return skipped, c.fileKey, c.fileStored
	}
	key, stored = c.Next()
	return 0, key, stored
}

func (c *layeredCursor) Spaces() []string {
	spaces := c.file.Spaces()
	for _, space := range slices.Concat(c.active.Spaces(), c.frozen.Spaces()) {
		if c.hadPut(space) {
			spaces = append(spaces, space)
		}
	}
	slices.Sort(spaces)
	return slices.Compact(spaces)
}

func (c *layeredCursor) Done() error {
	if c.skippedDeletes > 0 {
		c.active.AddSkipped(c.skippedDeletes)
		c.skippedDeletes = 0
	}
	return c.file.Done()
}
