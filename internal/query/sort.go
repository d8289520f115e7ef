package query

import (
	"bytes"
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/query/planner"
	"github.com/kvmap/kvmap/internal/query/spill"
	"github.com/kvmap/kvmap/internal/txn"
)

const (
	// maxSortBytes is the most that a sort holds before it writes a run to disk.
	maxSortBytes = 32 << 20
	// sortRowBytes is about what a sortRow takes besides the bytes of its item.
	sortRowBytes = 128
)

// sortRow is a result that waits to be sorted. Only a sort that may spill keeps its Value.
type sortRow[R any] struct {
	spill.Item
	row R
}

func (r *sortRow[R]) size() int {
	return sortRowBytes + len(r.SortKey) + len(r.Position) + len(r.Value)
}

// sorter has the results of a sorted plan that the cursor has read and not yet returned.
type sorter[R any] struct {
	held      []sortRow[R]
	heldBytes int
	// file is nil unless the results have outgrown maxSortBytes.
	file *spill.File
	// replaying says that all results are read, and come a chunk at a time from held or file.
	replaying bool
}

func (s *sorter[R]) more() bool { return len(s.held) > 0 || s.file != nil && s.file.More() }

// writeRun moves the rows that are held, which are in order, to the file.
func (s *sorter[R]) writeRun() (err error) {
	if s.file == nil {
		s.file, err = spill.Create()
		if err != nil {
			return err
		}
	}
	err = s.file.WriteRun(func(yield func(spill.Item) bool) {
		for i := range s.held {
			if !yield(s.held[i].Item) {
				return
			}
		}
	})
	s.held = nil
	s.heldBytes = 0
	return err
}

// next returns the least item that is left. It may read the value into buffer.
func (s *sorter[R]) next(buffer []byte) (spill.Item, error) {
	if s.file != nil {
		return s.file.Next(buffer)
	}
	item := s.held[0].Item
	s.held[0] = sortRow[R]{}
	s.held = s.held[1:]
	return item, nil
}

// Close drops what a sort has not returned, and removes its temporary file. Next does that
// when it ends or fails, and so does Reset.
func (c *Cursor[R]) Close() {
	if c.sorter.file != nil {
		c.sorter.file.Close()
	}
	c.sorter = sorter[R]{replaying: c.sorter.replaying}
}

// Replaying reports whether the cursor has read all of its results, and makes its chunks with
// SpillRows from the records as they were then. Filter has not seen those rows.
func (c *Cursor[R]) Replaying() bool { return c.sorter.replaying }

func (c *Cursor[R]) maySpill() bool {
	return c.Plan.Mode == planner.Sorted && (c.SpillRows != nil || c.PositionsOnly)
}

// readSorted sets the chunk to the next results of a sorted plan.
func (c *Cursor[R]) readSorted(ctx context.Context, r txn.Reader) error {
	if !c.sorter.replaying {
		if err := c.readAndSortAll(ctx, r); err != nil || !c.sorter.replaying {
			return err
		}
	}
	return c.replayChunk(ctx)
}

// readAndSortAll reads all the results. It sets the chunk to them, in order, if it has their
// rows, and otherwise leaves them to be replayed. With a limit it keeps only the best so far,
// and a record that cannot be among them is not decoded.
func (c *Cursor[R]) readAndSortAll(ctx context.Context, r txn.Reader) error {
	s := &c.sorter
	needed := c.rowsNeeded()
	for !c.source.exhausted {
		c.chunk = chunk[R]{}
		if err := c.readChunk(ctx, r); err != nil {
			return err
		}
		c.holdChunk()
		isFull := s.heldBytes > maxSortBytes && c.maySpill()
		// Sort as soon as that gives a cutoff, and then each time the rows have doubled.
		if isFull || c.sortCutoff == nil && len(s.held) >= needed || len(s.held)/2 >= needed {
			c.sortAndTrim(needed)
		}
		if isFull && s.heldBytes > maxSortBytes/2 {
			if err := s.writeRun(); err != nil {
				return err
			}
		}
	}
	c.chunk = chunk[R]{}
	c.sortAndTrim(needed)
	s.replaying = s.file != nil || c.defersRows()
	if s.file != nil {
		return s.writeRun()
	}
	if s.replaying {
		return nil
	}
	c.chunk = chunk[R]{rows: make([]R, len(s.held)), positions: make([][]byte, len(s.held))}
	for i := range s.held {
		c.rows[i] = s.held[i].row
		c.positions[i] = s.held[i].Position
	}
	s.held = nil
	return nil
}

// defersRows reports whether a record is decoded only once its turn has come.
func (c *Cursor[R]) defersRows() bool { return c.Filter == nil && c.maySpill() }

// holdChunk adds the chunk's results to the sorter.
func (c *Cursor[R]) holdChunk() {
	var sortKeys []byte
	for i, position := range c.positions {
		start := len(sortKeys)
		sortKeys = c.Plan.AppendSortKey(sortKeys, position)
		held := sortRow[R]{Item: spill.Item{SortKey: sortKeys[start:], Position: position}}
		if !c.PositionsOnly {
			held.row = c.rows[i]
		}
		if c.values != nil {
			held.Value = c.values[i]
		}
		c.sorter.held = append(c.sorter.held, held)
		c.sorter.heldBytes += held.size()
	}
}

// sortAndTrim sorts the rows that are held, and keeps the first n. If it has that many, the
// last becomes the cursor's cutoff.
func (c *Cursor[R]) sortAndTrim(n int) {
	s := &c.sorter
	slices.SortFunc(s.held, func(a, b sortRow[R]) int { return bytes.Compare(a.SortKey, b.SortKey) })
	if len(s.held) < n {
		return
	}
	for i := n; i < len(s.held); i++ {
		s.heldBytes -= s.held[i].size()
	}
	clear(s.held[n:])
	s.held = s.held[:n]
	c.sortCutoff = s.held[n-1].SortKey
}

// replayChunk sets the chunk to the sorter's next results. It passes the offset without decoding.
func (c *Cursor[R]) replayChunk(ctx context.Context) error {
	want := min(c.Chunk, c.limitLeft)
	var buffer []byte
	for size := 0; size < maxStreamBytes && len(c.rows) < want && c.sorter.more(); {
		item, err := c.sorter.next(buffer)
		if err != nil {
			return err
		}
		buffer = item.Value
		size += len(item.Position) + len(item.Value)
		if c.offsetLeft > 0 {
			c.offsetLeft--
			continue
		}
		row, err := c.remake(item)
		if err != nil {
			return err
		}
		c.rows = append(c.rows, row)
		c.positions = append(c.positions, item.Position)
	}
	return ctx.Err()
}

func (c *Cursor[R]) remake(item spill.Item) (row R, _ error) {
	if c.PositionsOnly {
		return row, nil
	}
	if err := c.SpillRows.Open(c.Plan.KeyAt(item.Position), item.Value); err != nil {
		return row, err
	}
	return c.SpillRows.Make()
}
