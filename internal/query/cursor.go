package query

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/kvmap/kvmap/internal/index"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// Rows turns stored records into results. Its methods are called during a
// store's visit, and Doc and Make are about the record last opened.
type Rows[R any] interface {
	// Expect says that about n records are coming.
	Expect(n int)
	Open(key, value []byte) error
	Doc() ([]byte, error)
	Make() (R, error)
}

// The sizes of a chunk, in records.
const (
	// StreamChunk keeps the memory of a long loop small.
	StreamChunk = 256
	// BulkChunk keeps the round trips of a long list few.
	BulkChunk = 8192

	smallestChunk = 32
	// streamBytes ends a scan for a StreamChunk early, where records are large.
	streamBytes = 4 << 20
)

// Cursor runs a plan, a chunk of results at a time. It holds nothing of the
// store between chunks. Set its exported fields before the first call of Next.
type Cursor[R any] struct {
	Plan *Plan
	Rows Rows[R]
	// Chunk is the most candidates to read at once.
	Chunk int
	// Filter, if set, says which rows to keep, before the offset and the limit.
	Filter func(ctx context.Context, rows []R) (keep []bool, err error)
	// Track asks for Positions.
	Track bool
	// Fresh keeps a cache from answering.
	Fresh bool

	chunk[R]
	feed
	started, done bool
	counting      bool
	skip, left    int
	chunkSize     int
	// bar is the sort key beyond which a sort with a limit needs no more rows.
	bar []byte

	// unread is how many of the chunk's first rows the offset drops.
	unread int
	// size is the bytes of the records that the chunk's scan has kept.
	size int
	// fitting, once a scan has ended by size, is how many records to ask for. A
	// server reads them all, however soon the visit stops.
	fitting int

	cursorBuffers
}

// cursorBuffers is what a cursor keeps from one query to the next.
type cursorBuffers struct {
	matcher
	entries          index.Entries
	position, sortBy []byte
	keep             []bool

	// These are methods of the cursor, bound once since that allocates.
	onRecord  visitor
	onFetched func(int, stores.Entry) error
}

// Reset readies the cursor for another query. It reports whether its buffers
// are small enough to be worth keeping.
func (c *Cursor[R]) Reset() (small bool) {
	clear(c.ranges)
	*c = Cursor[R]{feed: feed{feedBuffers: c.feedBuffers}, cursorBuffers: c.cursorBuffers}
	return cap(c.keys) <= 4*StreamChunk && cap(c.ranges) <= StreamChunk && cap(c.bytes)+cap(c.scratch) <= 256<<10
}

// chunk is rows, with their positions if those are kept.
type chunk[R any] struct {
	rows      []R
	positions [][]byte
}

func (c *chunk[R]) cut(from, to int) {
	c.rows = c.rows[from:to]
	if c.positions != nil {
		c.positions = c.positions[from:to]
	}
}

// retain drops the rows from the given one on for which keep is not set.
func (c *chunk[R]) retain(from int, keep []bool) {
	n := from
	for i, kept := range keep {
		if !kept {
			continue
		}
		c.rows[n] = c.rows[from+i]
		if c.positions != nil {
			c.positions[n] = c.positions[from+i]
		}
		n++
	}
	clear(c.rows[n:])
	c.cut(0, n)
}

// Done reports whether there are no more results.
func (c *Cursor[R]) Done() bool { return c.done }

// Positions returns those of the last chunk's rows.
func (c *Cursor[R]) Positions() [][]byte { return c.positions }

// Next returns the next chunk, which the caller owns. It may be empty.
func (c *Cursor[R]) Next(ctx context.Context, r txn.Reader) (rows []R, err error) {
	if !c.started {
		c.start()
	}
	c.chunk = chunk[R]{}
	switch {
	case c.left == 0:
		err = ctx.Err()
	case c.Plan.mode == sorted:
		err = c.sort(ctx, r)
	default:
		err = c.pull(ctx, r)
	}
	if err != nil {
		return nil, err
	}
	skipped := min(c.skip, len(c.rows))
	taken := min(c.left, len(c.rows)-skipped)
	c.cut(skipped, skipped+taken)
	c.skip = c.skip - skipped
	c.left = c.left - taken
	c.done = c.left == 0 || c.exhausted
	return c.rows, nil
}

func (c *Cursor[R]) start() {
	p := c.Plan
	c.started = true
	c.plan = p
	c.skip = p.spec.Offset
	c.left = math.MaxInt
	if p.spec.Limited {
		c.left = p.spec.Limit
	}
	if c.onRecord == nil {
		c.onRecord = c.record
		c.onFetched = c.fetched
		c.onScanned = c.scanned
		c.onEntry = c.found
		c.onClaim = c.claimed
	}
	c.Track = c.Track || p.mode == sorted || p.after != nil
}

// needed is how many more rows the offset and the limit call for.
func (c *Cursor[R]) needed() int { return c.skip + min(c.left, math.MaxInt-c.skip) }

// certain reports whether each candidate is a result, in its place.
func (c *Cursor[R]) certain() bool {
	p := c.Plan
	b := &p.branches[0]
	return c.Filter == nil && p.exact() && (p.mode == merged || p.mode == streamed && len(p.branches) == 1 && !b.repeats &&
		(!b.lookup || b.index != nil)) // a key that is looked up may have no record
}

// sizeChunk decides how many candidates to read next.
func (c *Cursor[R]) sizeChunk() {
	c.unread = 0
	switch {
	case !c.certain() || c.merge != nil && !c.merge.ready:
		c.chunkSize = min(max(c.needed(), 2*c.chunkSize, smallestChunk), c.Chunk)
		if c.Plan.mode == sorted {
			c.chunkSize = min(max(c.chunkSize, StreamChunk), c.Chunk)
		}
	case c.counting:
		c.chunkSize = min(c.skip, BulkChunk)
		c.unread = math.MaxInt
	case c.skip >= c.Chunk:
		c.chunkSize = min(c.skip, BulkChunk)
		c.unread = c.skip
	default:
		c.chunkSize = min(c.needed(), c.Chunk)
		c.unread = c.skip
	}
}

// pull reads one chunk of candidates, and keeps those that are results.
func (c *Cursor[R]) pull(ctx context.Context, r txn.Reader) (err error) {
	c.sizeChunk()
	scans := c.Plan.mode != merged && c.scansRecords()
	if c.Plan.mode == merged {
		ready, err := c.startMerge(ctx, r, c.chunkSize, c.Plan.spec.Limited && !c.counting)
		if err != nil {
			return err
		}
		scans = !ready
		if scans {
			c.unread = 0 // these are not known to be results
		}
	}
	if scans {
		err = c.scanRecords(ctx, r)
	} else if err = c.find(ctx, r, c.chunkSize); err == nil {
		err = c.fetch(ctx, r)
	}
	if err != nil || c.Filter == nil || len(c.rows) == 0 {
		return err
	}
	keep, err := c.Filter(ctx, c.rows)
	c.retain(0, keep)
	return err
}

// grow adds n places to the chunk.
func (c *Cursor[R]) grow(n int) {
	c.rows = append(c.rows, make([]R, n)...)
	if c.Track {
		c.positions = append(c.positions, make([][]byte, n)...)
	}
}

func (c *Cursor[R]) scanRecords(ctx context.Context, r txn.Reader) error {
	c.size = 0
	kept, err := c.scan(ctx, r, min(cmp.Or(c.fitting, c.chunkSize), c.chunkSize), c.onRecord)
	if !c.full {
		c.fitting = min(2*c.fitting, c.Chunk)
	}
	c.cut(0, kept)
	return err
}

// record adds a scanned record to the chunk, if it is a result.
func (c *Cursor[R]) record(key, value []byte) (rows int, err error) {
	if len(c.rows) < c.unread {
		c.grow(1)
		return len(c.rows), nil
	}
	admitted, err := c.admit(key, value, nil)
	if admitted {
		c.size += len(value)
		if !c.full && c.size >= streamBytes && c.Chunk <= StreamChunk {
			c.full = true
			c.fitting = c.visited + 1
		}
		c.Rows.Expect(len(c.rows)) // as many again, for all that is known
		c.grow(1)
		err = c.take(len(c.rows) - 1)
	}
	return len(c.rows), err
}

// fetch reads the records of the candidates, in one bulk get.
func (c *Cursor[R]) fetch(ctx context.Context, r txn.Reader) error {
	c.grow(len(c.keys))
	if c.unread >= len(c.keys) {
		return nil
	}
	keys := c.keys[c.unread:]
	for i := 0; c.Fresh && i < len(keys); i++ {
		keys[i].Fresh = true
	}
	c.Rows.Expect(len(keys))
	c.keep = resized(c.keep, len(keys))
	err := r.Get(ctx, keys, c.onFetched)
	c.retain(c.unread, c.keep)
	return err
}

func (c *Cursor[R]) fetched(i int, e stores.Entry) (err error) {
	var entry []byte
	if len(c.via) > 0 {
		entry = c.via[c.unread+i]
	}
	c.keep[i], err = c.admit(e.Key, e.Value, entry)
	if c.keep[i] {
		err = c.take(c.unread + i)
	}
	return err
}

func (c *Cursor[R]) take(i int) (err error) {
	c.rows[i], err = c.Rows.Make()
	if c.Track {
		c.positions[i] = bytes.Clone(c.position)
	}
	return err
}

// admit opens a record and reports whether it is a result. One that was found
// by an index entry must still have that entry, since the two are read apart.
func (c *Cursor[R]) admit(key, value, entry []byte) (admitted bool, err error) {
	if err := c.Rows.Open(key, value); err != nil {
		return false, err
	}
	p := c.Plan
	proven := p.mode != merged && c.current.exact
	var document []byte
	if !proven || entry != nil || c.earlier > 0 || c.Track && len(p.order) > 0 {
		if document, err = c.Rows.Doc(); err != nil {
			return false, err
		}
	}
	admitted = true
	if !proven {
		admitted, err = c.all(p.tests, document)
	}
	if admitted && (entry != nil || c.earlier > 0) {
		admitted, err = c.firstFoundBy(key, document, entry)
	}
	if admitted && c.Track {
		admitted, err = c.locate(key, document)
	}
	return admitted && err == nil, err
}

// firstFoundBy reports whether this is the first way in which the plan's
// branches lead to the record, so that it appears once with nothing remembered.
func (c *Cursor[R]) firstFoundBy(key, document, entry []byte) (bool, error) {
	for i := range c.earlier + 1 {
		b := &c.Plan.branches[i]
		if b.index == nil {
			if b.spans.contain(key) {
				return i == c.earlier, nil
			}
			continue
		}
		if err := c.entries.Derive(b.index, key, document); err != nil {
			return false, err
		}
		for _, e := range c.entries.List {
			if i == c.earlier && bytes.Equal(e.Key, entry) {
				return true, nil
			}
			if b.spans.contain(e.Key) {
				return false, nil
			}
		}
	}
	return false, nil
}

// locate works out the record's position, and reports whether it is in reach.
func (c *Cursor[R]) locate(key, document []byte) (reachable bool, err error) {
	p := c.Plan
	if c.position, err = p.appendPosition(c.position[:0], key, document); err != nil || p.after == nil && c.bar == nil {
		return err == nil, err
	}
	c.sortBy = p.appendSortKey(c.sortBy[:0], c.position)
	return bytes.Compare(c.sortBy, p.after) > 0 && (c.bar == nil || bytes.Compare(c.sortBy, c.bar) < 0), nil
}

// List returns all the results that are left.
func (c *Cursor[R]) List(ctx context.Context, r txn.Reader) ([]R, error) {
	rows, err := c.Next(ctx, r)
	positions := c.positions
	for err == nil && !c.done {
		var more []R
		more, err = c.Next(ctx, r)
		rows = append(rows, more...)
		positions = append(positions, c.positions...)
	}
	if err != nil {
		return nil, err
	}
	c.positions = positions
	return slices.Clip(rows), nil
}
