package query

import (
	"bytes"
	"context"
	"runtime"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/query/planner"
	"github.com/kvmap/kvmap/internal/query/span"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// A large scan of records uses idle cores. Between two chunks, a cursor that finds a core
// free cuts its unread keys in two, and starts a part: another cursor, on a goroutine of its
// own, for the far half. When the first cursor comes to the cut, the part's results are its
// next chunk, so their order is that of a single scan. A part divides its keys in the same
// way, which evens out halves that differ in size.

const (
	// minParallelScan is how many records a scan reads before it starts a part. A shorter
	// one would end before another core woke.
	minParallelScan = 2048
	// parallelChunk is how many records a scan reads between looks for a free core.
	parallelChunk = 512
)

// scanners counts the goroutines of this process that are busy with a large scan. No part
// starts while there is one for each core.
var scanners atomic.Int32

// parallelScan is the state of a cursor that may start parts.
type parallelScan[R any] struct {
	// scanned counts the records that were read, up to minParallelScan. From then on the
	// cursor is one of the scanners.
	scanned int
	// parts follow the cursor's own keys, with the nearest one last.
	parts []*part[R]
	// draining says that each part consumes its own results, and so returns none.
	draining bool
}

// part is the far half of a scan.
type part[R any] struct {
	// needed is the most results that can be of use. It falls as earlier ones are found.
	needed atomic.Int64
	cancel context.CancelFunc
	// done is closed once the fields below it are set.
	done     chan struct{}
	results  chunk[R]
	err      error
	panicked any
}

// beginParallel lets a cursor that is to read all of its results start parts, if its plan
// allows. The caller must then defer endParallel.
func (c *Cursor[R]) beginParallel() (allowed bool) {
	p := c.Plan
	b := &p.Branches[0]
	scansRecords := b.Index == nil && !b.Lookup && len(p.Branches) == 1 && p.Mode != planner.Merged
	c.isParallel = scansRecords && p.Table.Ordered && c.NewRows != nil && c.Filter == nil && !c.maySpill()
	return c.isParallel
}

// endParallel stops the parts whose results were not needed, and waits for them, since they
// use the plan and the store.
func (c *Cursor[R]) endParallel() {
	if c.parallel.scanned < minParallelScan {
		return
	}
	scanners.Add(-1)
	for _, p := range c.parallel.parts {
		p.cancel()
	}
	for _, p := range c.parallel.parts {
		<-p.done
	}
	c.parallel = parallelScan[R]{}
}

// mayDivide reports whether a part could be of use for the chunk that has just been sized.
// It is not where records are passed unread, or where the limit says just how far to read.
func (c *Cursor[R]) mayDivide() bool {
	return c.isParallel && c.placeholders == 0 && (!c.Plan.Spec.Limited || !c.candidatesAreResults())
}

// scanInParallel is scanRecords for a cursor that may start parts.
func (c *Cursor[R]) scanInParallel(ctx context.Context, r txn.Reader) error {
	isLarge := c.parallel.scanned >= minParallelScan
	if isLarge {
		if err := c.divideIfACoreIsFree(ctx, r); err != nil {
			return err
		}
		c.chunkSize = min(c.chunkSize, parallelChunk)
	} else {
		c.chunkSize = min(c.chunkSize, minParallelScan)
	}
	if err := c.scanRecords(ctx, r); err != nil {
		return err
	}
	if !isLarge {
		c.parallel.scanned += c.source.visited
		if c.parallel.scanned >= minParallelScan {
			scanners.Add(1)
		}
	}
	if len(c.parallel.parts) > 0 {
		c.source.exhausted = false
	}
	return nil
}

// divideIfACoreIsFree starts a part for the far half of the last span.
func (c *Cursor[R]) divideIfACoreIsFree(ctx context.Context, r txn.Reader) error {
	s := &c.source
	if len(s.remaining) != 1 || s.resume == nil || int(scanners.Load()) >= runtime.GOMAXPROCS(0) {
		return nil
	}
	cut, err := s.findMiddle(ctx, r)
	if err != nil || cut == nil {
		return err
	}
	near := span.Span{Lo: s.remaining[0].Lo, Hi: cut}
	far := span.Span{Lo: cut, Hi: s.remaining[0].Hi}
	if c.Plan.ScansBackwards() {
		near, far = far, near
	}
	s.remaining = []span.Span{near}
	c.startPart(ctx, r, far)
	return nil
}

// findMiddle returns a key halfway between the last one read and the last one stored in the
// span being read, or nil if there is none.
func (s *candidateSource) findMiddle(ctx context.Context, r txn.Reader) ([]byte, error) {
	backwards := s.plan.ScansBackwards()
	rest := stores.Range{Start: s.remaining[0].Lo, End: s.remaining[0].Hi, Resume: s.resume, Reverse: backwards}
	start, end := rest.Bounds()
	fromFarEnd := stores.Range{Space: s.branch.Space, Start: start, End: end, Reverse: !backwards, Limit: 1}
	if counting, ok := r.(interface{ Uncounted() txn.Reader }); ok { // the record is scanned again later
		r = counting.Uncounted()
	}
	var farthest []byte
	_, err := r.Scan(ctx, []stores.Range{fromFarEnd}, func(_ int, e stores.Entry) (more bool, err error) {
		farthest = bytes.Clone(e.Key)
		return false, nil
	})
	if err != nil || farthest == nil {
		return nil, err
	}
	if backwards {
		return span.Midpoint(farthest, s.resume), nil
	}
	return span.Midpoint(s.resume, farthest), nil
}

func (c *Cursor[R]) startPart(ctx context.Context, r txn.Reader, keys span.Span) {
	cursor := &Cursor[R]{Plan: c.Plan, Rows: c.NewRows(), NewRows: c.NewRows, Chunk: c.Chunk, TrackPositions: c.TrackPositions}
	cursor.start()
	cursor.source.advanceBranch()
	cursor.source.remaining = []span.Span{keys}
	cursor.counting = c.counting
	cursor.offsetLeft = 0
	cursor.limitLeft = c.rowsNeeded()
	cursor.sortCutoff = c.sortCutoff
	cursor.isParallel = true
	cursor.parallel.draining = c.parallel.draining
	cursor.parallel.scanned = minParallelScan
	scanners.Add(1)

	p := &part[R]{done: make(chan struct{})}
	p.needed.Store(int64(cursor.limitLeft))
	ctx, p.cancel = context.WithCancel(ctx)
	c.parallel.parts = append(c.parallel.parts, p)
	go func() {
		defer close(p.done)
		defer func() { p.panicked = recover() }()
		defer cursor.endParallel()
		p.err = p.read(ctx, r, cursor)
	}()
}

// read sets the part's results.
func (p *part[R]) read(ctx context.Context, r txn.Reader, c *Cursor[R]) error {
	if c.parallel.draining {
		return c.drainInAnyOrder(ctx, r, c.Rows.(Consumer[R]))
	}
	if c.Plan.Mode == planner.Sorted && c.Plan.Spec.Limited {
		err := c.readAndSortAll(ctx, r) // which keeps only the best
		p.results = c.chunk
		return err
	}
	for !c.source.exhausted {
		c.limitLeft = int(p.needed.Load()) - p.results.size()
		if c.limitLeft <= 0 {
			return nil
		}
		c.chunk = chunk[R]{}
		if err := c.readChunk(ctx, r); err != nil {
			return err
		}
		if c.counting {
			p.results.counted += c.size()
			continue
		}
		p.results.rows = append(p.results.rows, c.rows...)
		p.results.positions = append(p.results.positions, c.positions...)
	}
	return nil
}

// joinPart waits for the nearest part, and makes its results the chunk.
func (c *Cursor[R]) joinPart(ctx context.Context) error {
	last := len(c.parallel.parts) - 1
	p := c.parallel.parts[last]
	c.parallel.parts[last] = nil
	c.parallel.parts = c.parallel.parts[:last]
	if c.Plan.Spec.Limited {
		p.needed.Store(int64(c.rowsNeeded()))
	}

	scanners.Add(-1) // the part may use this core
	<-p.done
	scanners.Add(1)
	p.cancel()
	if p.panicked != nil {
		panic(p.panicked)
	}
	if p.err != nil {
		return p.err
	}
	c.chunk = p.results
	c.source.exhausted = last == 0
	return ctx.Err()
}
