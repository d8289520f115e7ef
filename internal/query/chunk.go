package query

import "github.com/kvmap/kvmap/internal/query/planner"

// The sizes of a chunk, in records.
const (
	// StreamChunk keeps the memory of a long loop small.
	StreamChunk = 256
	// BulkChunk keeps the round trips of a long list few.
	BulkChunk = 8192

	// minChunk is the fewest to read where some candidates may not be results.
	minChunk = 32
)

// maxStreamBytes is about the most bytes of records in a chunk that is bounded.
const maxStreamBytes = 4 << 20

// chunk is some results. It has a position for each row if the cursor tracks them.
type chunk[R any] struct {
	rows      []R
	positions [][]byte
	// values has the stored record of each row, for a sort that may spill them.
	values [][]byte
	// counted is how many more results there are, for a cursor that wants only their number.
	counted int
}

func (c *chunk[R]) size() int { return len(c.rows) + c.counted }

// slice keeps only the rows in [from, to).
func (c *chunk[R]) slice(from, to int) {
	c.rows = c.rows[from:to]
	if c.positions != nil {
		c.positions = c.positions[from:to]
	}
	if c.values != nil {
		c.values = c.values[from:to]
	}
}

// retain keeps the rows before from, and of the others those that keep marks.
// keep[0] is for rows[from].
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
		if c.values != nil {
			c.values[n] = c.values[from+i]
		}
		n++
	}
	clear(c.rows[n:])
	c.slice(0, n)
}

// boundsChunks reports whether the cursor keeps its chunks to maxStreamBytes. It does where
// it may read far more than its caller holds. Otherwise few round trips matter more.
func (c *Cursor[R]) boundsChunks() bool {
	keepsOnlyTheBest := c.Plan.Mode == planner.Sorted && c.Plan.Spec.Limited
	return c.Chunk <= StreamChunk || c.Filter != nil || keepsOnlyTheBest || c.maySpill()
}

// recordSizes measures the records that a cursor opens. A bulk get cannot be ended early as
// a scan can, so their size has to bound the next request.
type recordSizes struct {
	records, bytes int
	// fitting is how many records like the last ones fit a chunk, or 0 before the first.
	fitting int
}

// boundChunk lowers the size of the next chunk to what is likely to fit maxStreamBytes.
func (c *Cursor[R]) boundChunk() {
	if !c.boundsChunks() {
		return
	}
	s := &c.sizes
	if s.records > 0 {
		*s = recordSizes{fitting: maxStreamBytes/(s.bytes/s.records+1) + 1}
	}
	fitting := s.fitting
	if fitting == 0 {
		fitting = StreamChunk
	}
	if c.chunkSize-c.placeholders > fitting {
		c.chunkSize = c.placeholders + fitting
	}
}
