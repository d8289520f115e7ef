package query

import (
	"context"
	"math"
	"slices"

	"github.com/kvmap/kvmap/internal/index"
	"github.com/kvmap/kvmap/internal/query/cond"
	"github.com/kvmap/kvmap/internal/query/planner"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// Rows turns stored records into results. Its methods are called during a store's
// visit, so they must not call the store or keep the bytes that they are given.
type Rows[R any] interface {
	// Expect says that about n more records are coming.
	Expect(n int)
	// Open checks a record's envelope, and makes it the one that Doc and Make are about.
	Open(key, value []byte) error
	// Doc returns the record as a document.
	Doc() ([]byte, error)
	// Make returns the record as a result.
	Make() (R, error)
}

// Cursor runs a plan, a chunk of results at a time. It holds nothing of the
// store between chunks. Set its exported fields before the first call of Next.
type Cursor[R any] struct {
	Plan *Plan
	Rows Rows[R]
	// Chunk is the most candidates to read at once.
	Chunk int
	// Filter, if set, says which rows to keep, before the offset and the limit.
	Filter func(ctx context.Context, rows []R) (keep []bool, err error)
	// TrackPositions asks for Positions.
	TrackPositions bool
	// SpillRows, if set, bounds the memory of a sort, which then holds records as they are stored
	// and moves them to disk if need be. It makes their rows. The caller must Close the cursor.
	SpillRows Rows[R]
	// PositionsOnly says that the caller has no use for the rows. It bounds a sort as SpillRows does.
	PositionsOnly bool
	// Fresh keeps a cache from answering.
	Fresh bool
	// NewRows, if set, lets List and Count divide a large scan among goroutines. It returns
	// the Rows for one more. It and the reader must be safe for concurrent use.
	NewRows func() Rows[R]

	source candidateSource
	cursorState[R]
	cursorBuffers
}

// cursorState is what a cursor knows of one query.
type cursorState[R any] struct {
	started, done bool
	// counting says that the caller wants only the number of rows.
	counting bool
	// offsetLeft and limitLeft are how many more results to skip, and then to return.
	offsetLeft, limitLeft int
	// sortCutoff, once a sort with a limit has enough rows, is the sort key of the
	// last of them. No record beyond it can be a result.
	sortCutoff []byte
	sorter     sorter[R]

	// chunk is the results being read, or those last returned.
	chunk[R]
	// chunkSize is how many candidates to read for it.
	chunkSize int
	// placeholders is how many of its first rows will be skipped or only counted. They
	// stay zero, and their records are not opened.
	placeholders int
	// openValue is the open record as it is stored.
	openValue []byte
	sizes     recordSizes
	// scannedBytes is the size of the records that a scan has added to it.
	scannedBytes int
	// scanCap is 0 until a scan reaches maxStreamBytes. From then on it is the most
	// records to ask for, since a server reads them all however soon the visit stops.
	scanCap int
	// scannedRows is how many rows the scans of records have made so far.
	scannedRows int
	// rejectedOwners are the records of a bulk get that are no results, though they have
	// the unique entry that led to them.
	rejectedOwners []int

	// listing says that the caller takes all the results at once, and so cannot write between chunks.
	listing bool
	choice  planChoice
	ties    tieLimit

	isParallel bool
	parallel   parallelScan[R]
}

// cursorBuffers is what a cursor keeps from one query to the next.
type cursorBuffers struct {
	matcher cond.Matcher
	entries index.Entries
	// position and sortKey are those of the open record.
	position, sortKey []byte
	// isResult has an element for each record of a bulk get.
	isResult []bool

	// These are methods of the cursor, bound once because binding allocates.
	onScannedRecord scanVisitor
	onFetchedRecord func(int, stores.Entry) error
}

// Reset readies the cursor for another query. It reports whether its buffers
// are small enough to be worth keeping.
func (c *Cursor[R]) Reset() (small bool) {
	const maxBytes = 256 << 10
	c.Close()
	s := &c.source
	clear(s.ranges) // they point into the plan
	s.sourceState = sourceState{}
	c.cursorState = cursorState[R]{}
	c.Plan = nil
	c.Rows = nil
	c.Chunk = 0
	c.Filter = nil
	c.TrackPositions = false
	c.SpillRows = nil
	c.PositionsOnly = false
	c.Fresh = false
	c.NewRows = nil
	return cap(s.keys) <= 4*StreamChunk && cap(s.ranges) <= StreamChunk && cap(s.copies)+c.matcher.BufferSize() <= maxBytes
}

// Done reports whether there are no more results.
func (c *Cursor[R]) Done() bool { return c.done }

// Positions returns the position of each row that Next or List last returned.
func (c *Cursor[R]) Positions() [][]byte { return c.positions }

// Next returns the next chunk, which the caller owns. It may be empty even if more
// results follow: only Done marks the end.
func (c *Cursor[R]) Next(ctx context.Context, r txn.Reader) ([]R, error) {
	if !c.started {
		c.start()
	}
	c.chunk = chunk[R]{}
	if err := c.choosePlan(ctx, r); err != nil {
		return nil, err
	}
	var err error
	switch {
	case c.limitLeft == 0:
		err = ctx.Err()
	case c.Plan.Mode == planner.Sorted:
		err = c.readSorted(ctx, r)
	default:
		err = c.readChunk(ctx, r)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	c.choice.noteResults(c.positions)
	skipped := min(c.offsetLeft, len(c.rows))
	taken := min(c.limitLeft, len(c.rows)-skipped)
	c.slice(skipped, skipped+taken)
	c.offsetLeft -= skipped
	c.limitLeft -= taken
	c.done = c.limitLeft == 0 || c.source.exhausted && !c.sorter.more()
	if c.done {
		c.Close()
	}
	return c.rows, nil
}

// List returns all the results that are left.
func (c *Cursor[R]) List(ctx context.Context, r txn.Reader) ([]R, error) {
	c.listing = true
	if c.SpillRows != nil {
		defer c.Close() // a Filter may panic
	}
	if c.beginParallel() {
		defer c.endParallel()
	}
	rows, err := c.Next(ctx, r)
	if err != nil {
		return nil, err
	}
	positions := c.positions
	for !c.done {
		more, err := c.Next(ctx, r)
		if err != nil {
			return nil, err
		}
		rows = append(rows, more...)
		positions = append(positions, c.positions...)
	}
	c.positions = positions
	return slices.Clip(rows), nil
}

func (c *Cursor[R]) start() {
	p := c.Plan
	c.started = true
	c.source.start(p)
	c.offsetLeft = p.Spec.Offset
	c.limitLeft = math.MaxInt
	if p.Spec.Limited {
		c.limitLeft = p.Spec.Limit
	}
	if c.onScannedRecord == nil {
		c.onScannedRecord = c.addScannedRecord
		c.onFetchedRecord = func(i int, e stores.Entry) error { return c.addFetchedRecord(i, e.Key, e.Value) }
	}
	if p.Mode == planner.Sorted || p.AfterSortKey != nil {
		c.TrackPositions = true
	}
}

// rowsNeeded returns offsetLeft + limitLeft, or math.MaxInt if that would overflow.
func (c *Cursor[R]) rowsNeeded() int {
	return c.offsetLeft + min(c.limitLeft, math.MaxInt-c.offsetLeft)
}

// readChunk reads one chunk of candidates, and keeps those that are results.
func (c *Cursor[R]) readChunk(ctx context.Context, r txn.Reader) error {
	c.sizeChunk()
	c.boundChunk()
	if err := c.readRecords(ctx, r); err != nil {
		return err
	}
	if c.Filter != nil && len(c.rows) > 0 {
		keep, err := c.Filter(ctx, c.rows)
		if err != nil {
			return err
		}
		c.retain(0, keep)
	}
	return c.finishTies(ctx, r)
}

// sizeChunk decides how many candidates to read next, and how many of them need no record.
func (c *Cursor[R]) sizeChunk() {
	switch {
	case !c.candidatesAreResults():
		// Nothing says how many will match, so each chunk is twice the one before.
		smallest := minChunk
		if c.Plan.Mode == planner.Sorted && !c.Plan.SortsOnlyTies() {
			smallest = StreamChunk
		}
		c.chunkSize = min(max(c.rowsNeeded(), 2*c.chunkSize, smallest), c.Chunk)
		c.placeholders = 0
	case c.counting:
		c.chunkSize = min(c.offsetLeft, BulkChunk)
		c.placeholders = math.MaxInt
	case c.offsetLeft >= c.Chunk:
		// The whole chunk is skipped. It decodes nothing, so it can be a large one.
		c.chunkSize = min(c.offsetLeft, BulkChunk)
		c.placeholders = c.offsetLeft
	default:
		c.chunkSize = min(c.rowsNeeded(), c.Chunk)
		c.placeholders = c.offsetLeft
	}
}

// candidatesAreResults reports whether the next candidates are known to be exactly
// the next results, before their records are read.
func (c *Cursor[R]) candidatesAreResults() bool {
	p := c.Plan
	if c.Filter != nil || !p.Exact() {
		return false
	}
	switch p.Mode {
	case planner.Merged:
		return !c.source.mergeIsPending()
	case planner.Streamed:
		b := &p.Branches[0]
		recordMayBeAbsent := b.Lookup && b.Index == nil
		return len(p.Branches) == 1 && !b.Repeats && !recordMayBeAbsent
	}
	return false
}
