package query

import (
	"bytes"
	"context"

	"github.com/kvmap/kvmap/internal/query/planner"
	"github.com/kvmap/kvmap/internal/txn"
)

// readRecords adds the results among the next candidates to the chunk. It either
// scans their records, or finds their keys and then gets the records.
func (c *Cursor[R]) readRecords(ctx context.Context, r txn.Reader) error {
	s := &c.source
	if len(s.remaining) == 0 && len(c.parallel.parts) > 0 {
		return c.joinPart(ctx)
	}
	if c.Plan.Mode == planner.Merged {
		ready, err := s.prepareMerge(ctx, r, c.chunkSize, c.Plan.Spec.Limited && !c.counting)
		if err != nil {
			return err
		}
		if !ready {
			c.placeholders = 0 // a scan of all records finds some that do not match
			return c.scanRecords(ctx, r)
		}
	} else {
		s.advanceBranch()
		if c.mayDivide() {
			return c.scanInParallel(ctx, r)
		}
		if s.branch.Index == nil && !s.branch.Lookup {
			return c.scanRecords(ctx, r)
		}
	}
	if err := s.findKeys(ctx, r, c.chunkSize); err != nil {
		return err
	}
	if c.Plan.Covered {
		return c.readEntries()
	}
	return c.fetchRecords(ctx, r)
}

func (c *Cursor[R]) scanRecords(ctx context.Context, r txn.Reader) error {
	want := c.chunkSize
	if c.scanCap > 0 {
		want = min(want, c.scanCap)
	}
	c.scannedBytes = 0
	if c.Plan.Spec.Limited && want <= StreamChunk && !c.counting && c.candidatesAreResults() {
		c.rows = make([]R, 0, want) // a small limit is usually reached
	}
	kept, err := c.source.scan(ctx, r, want, c.onScannedRecord)
	if err != nil {
		return err
	}
	if !c.source.stopScan {
		c.scanCap = min(2*c.scanCap, c.Chunk) // the records have become smaller
	}
	c.slice(0, kept)
	return nil
}

// addScannedRecord is the scanVisitor of scanRecords.
func (c *Cursor[R]) addScannedRecord(key, value []byte) (rows int, err error) {
	if len(c.rows) < c.placeholders {
		c.addEmptyRows(1)
		return len(c.rows), nil
	}
	isResult, err := c.openAndTest(key, value, nil)
	if err != nil {
		return 0, err
	}
	if !isResult {
		return len(c.rows), nil
	}
	c.scannedBytes += len(value)
	if c.scannedBytes >= maxStreamBytes && c.boundsChunks() && !c.source.stopScan {
		c.source.stopScan = true
		c.scanCap = c.source.visited + 1
	}
	// The best guess is those that there is room for, or else as many again.
	c.Rows.Expect(max(cap(c.rows)-len(c.rows), c.scannedRows))
	c.scannedRows++
	c.addEmptyRows(1)
	if err := c.setRow(len(c.rows) - 1); err != nil {
		return 0, err
	}
	return len(c.rows), nil
}

// fetchRecords reads the records of the source's keys, in one bulk get. A get visits
// in any order, so each key has a row ready, and those with no result are dropped.
func (c *Cursor[R]) fetchRecords(ctx context.Context, r txn.Reader) error {
	keys := c.source.keys
	c.addEmptyRows(len(keys))
	if c.placeholders >= len(keys) {
		return nil
	}
	keys = keys[c.placeholders:]
	if c.Fresh {
		for i := range keys {
			keys[i].Fresh = true
		}
	}
	c.Rows.Expect(len(keys))
	c.isResult = zeroed(c.isResult, len(keys))
	if err := r.Get(ctx, keys, c.onFetchedRecord); err != nil {
		return err
	}
	if err := c.followMovedValues(ctx, r, keys); err != nil {
		return err
	}
	c.retain(c.placeholders, c.isResult)
	return nil
}

// addFetchedRecord is the visit of fetchRecords.
func (c *Cursor[R]) addFetchedRecord(i int, key, value []byte) error {
	row := c.placeholders + i
	var entryKey []byte
	if len(c.source.entryKeys) > 0 {
		entryKey = c.source.entryKeys[row]
	}
	isResult, err := c.openAndTest(key, value, entryKey)
	if err != nil {
		return err
	}
	if !isResult {
		return c.noteRejected(i, key, entryKey)
	}
	c.isResult[i] = true
	return c.setRow(row)
}

func (c *Cursor[R]) addEmptyRows(n int) {
	c.rows = append(c.rows, make([]R, n)...)
	if c.TrackPositions {
		c.positions = append(c.positions, make([][]byte, n)...)
	}
	if c.maySpill() && !c.PositionsOnly {
		c.values = append(c.values, make([][]byte, n)...)
	}
}

// setRow makes the open record the ith row.
func (c *Cursor[R]) setRow(i int) (err error) {
	if c.TrackPositions {
		c.positions[i] = bytes.Clone(c.position)
	}
	if c.values != nil {
		c.values[i] = bytes.Clone(c.openValue)
	}
	if c.defersRows() {
		return nil
	}
	c.rows[i], err = c.Rows.Make()
	return err
}

// openAndTest opens a record and reports whether it is a result. entryKey is the key
// of the index entry that led to it, or nil.
func (c *Cursor[R]) openAndTest(key, value, entryKey []byte) (isResult bool, err error) {
	if err := c.Rows.Open(key, value); err != nil {
		return false, err
	}
	c.openValue = value
	c.sizes.records++
	c.sizes.bytes += len(value)
	p := c.Plan
	// A merge forgets which branch found a key, so its records are always tested.
	testPredicates := p.Mode == planner.Merged || !c.source.branch.Exact
	testOrigin := entryKey != nil || c.source.branchIndex > 0

	var document []byte
	if testPredicates || testOrigin || c.TrackPositions && len(p.Order) > 0 {
		document, err = c.Rows.Doc()
		if err != nil {
			return false, err
		}
	}
	if testPredicates {
		matches, err := c.matcher.MatchesAll(p.Predicates, document)
		if err != nil || !matches {
			return false, err
		}
	}
	if testOrigin {
		first, err := c.isFirstOccurrence(key, document, entryKey)
		if err != nil || !first {
			return false, err
		}
	}
	if !c.TrackPositions {
		return true, nil
	}
	c.position, err = p.AppendPosition(c.position[:0], key, document)
	if err != nil {
		return false, err
	}
	return c.positionIsWanted(), nil
}

// isFirstOccurrence reports whether the cursor has found a record at the first place
// that it has in the plan's branches. That returns each record once, with no set of
// the keys seen so far.
//
// It derives those places from the document. So it also rejects a record that no
// longer has the entry, having changed since the index was read.
func (c *Cursor[R]) isFirstOccurrence(key, document, entryKey []byte) (bool, error) {
	current := c.source.branchIndex
	for i := range current + 1 {
		b := &c.Plan.Branches[i]
		if b.Index == nil {
			if b.Spans.Contains(key) {
				return i == current, nil
			}
			continue
		}
		if err := c.entries.Derive(b.Index, key, document); err != nil {
			return false, err
		}
		accepted, err := b.Intersection.Accepts(&c.matcher, document)
		if err != nil {
			return false, err
		}
		if !accepted {
			continue
		}
		for _, e := range c.entries.List {
			if i == current && bytes.Equal(e.Key, entryKey) {
				return true, nil
			}
			if b.Spans.Contains(e.Key) {
				return false, nil
			}
		}
	}
	return false, nil
}

// positionIsWanted reports whether the open record comes after the start of the page,
// and before the cutoff of a sort.
func (c *Cursor[R]) positionIsWanted() bool {
	p := c.Plan
	if p.AfterSortKey == nil && c.sortCutoff == nil {
		return true
	}
	c.sortKey = p.AppendSortKey(c.sortKey[:0], c.position)
	if bytes.Compare(c.sortKey, p.AfterSortKey) <= 0 {
		return false
	}
	return c.sortCutoff == nil || bytes.Compare(c.sortKey, c.sortCutoff) < 0
}
