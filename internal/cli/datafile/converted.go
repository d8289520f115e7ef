package datafile

import (
	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
)

// converted is the documents of a batch of rows. Several batches are converted at a time.
type converted struct {
	// input is the batch's own, since it is not safe for concurrent use.
	input     *jsondoc.Input
	documents []byte
	rows      []convertedRow
}

// convertedRow is where a row's document ends, or why it has none.
type convertedRow struct {
	line, end int
	err       error
}

// reset empties c. It takes a copy of input, which must be unused, the first time.
func (c *converted) reset(input *jsondoc.Input) {
	if c.input == nil {
		own := *input
		c.input = &own
	}
	c.documents = c.documents[:0]
	c.rows = c.rows[:0]
}

// note takes the outcome of appending a row's document to c.documents.
func (c *converted) note(line int, extended []byte, err error) {
	if err == nil {
		c.documents = extended
	}
	c.rows = append(c.rows, convertedRow{line: line, end: len(c.documents), err: err})
}

// addAll gives the sink each row's record or error.
func (f *File) addAll(sink *dump.Sink, c *converted) (err error) {
	start := 0
	for _, row := range c.rows {
		if row.err != nil {
			err = sink.Reject(row.line, row.err)
		} else {
			err = f.add(sink, c.documents[start:row.end], row.line)
		}
		if err != nil {
			return err
		}
		start = row.end
	}
	return nil
}
