package query

// The sizes of a chunk, in records.
const (
	// StreamChunk keeps the memory of a long loop small.
	StreamChunk = 256
	// BulkChunk keeps the round trips of a long list few.
	BulkChunk = 8192

	// minChunk is the fewest to read where some candidates may not be results.
	minChunk = 32
)

// maxStreamBytes ends the scan for a StreamChunk early, where records are large.
const maxStreamBytes = 4 << 20

// chunk is some results. It has a position for each row if the cursor tracks them.
type chunk[R any] struct {
	rows      []R
	positions [][]byte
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
		n++
	}
	clear(c.rows[n:])
	c.slice(0, n)
}
