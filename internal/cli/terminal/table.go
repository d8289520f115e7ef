package terminal

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"text/tabwriter"
	"unicode/utf8"
)

// Table prints rows in columns. It aligns a thousand rows at a time, so its
// memory does not grow with their number.
type Table struct {
	// Widest is the most characters of a cell to show, or 0 for all.
	Widest int

	buffer  *bufio.Writer
	columns *tabwriter.Writer
	rows    int
}

// NewTable returns a table that prints to w.
func NewTable(w io.Writer) *Table {
	buffer := bufio.NewWriter(w)
	return &Table{buffer: buffer, columns: tabwriter.NewWriter(buffer, 0, 0, 2, ' ', 0)}
}

// Row adds a row, with its cells escaped.
func (t *Table) Row(cells ...string) error {
	shown := make([]string, len(cells))
	for i, cell := range cells {
		if t.Widest > 0 && utf8.RuneCountInString(cell) > t.Widest {
			cell = string([]rune(cell)[:t.Widest-1]) + "…"
		}
		shown[i] = Escape(cell, "")
	}
	if _, err := io.WriteString(t.columns, strings.Join(shown, "\t")+"\n"); err != nil {
		return err
	}
	t.rows++
	if t.rows%1000 == 0 {
		return t.Flush()
	}
	return nil
}

// Flush prints the rows that are waiting.
func (t *Table) Flush() error { return errors.Join(t.columns.Flush(), t.buffer.Flush()) }
