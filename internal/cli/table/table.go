// Package table reads CSV and TSV as people save them: with any of the usual delimiters,
// titles above the header, and empty rows. What is ambiguous is an error that names a flag.
package table

import (
	"bytes"
	"context"
	"io"
	"slices"

	"github.com/kvmap/kvmap/internal/cli/readahead"
	"github.com/kvmap/kvmap/internal/cli/spelling"
	"github.com/kvmap/kvmap/internal/errs"
)

// MaxColumns is the most columns of a table.
const MaxColumns = 10_000

// Options settles what would otherwise be found out from the text.
type Options struct {
	Delimiter byte
	// Usual is the delimiter that the file's name suggests.
	Usual    byte
	NoQuotes bool
	NoHeader bool
	// HeaderLine is the line of the header. The records are from FirstLine to LastLine.
	HeaderLine, FirstLine, LastLine int
	// ShortRows allows rows that lack cells at their end.
	ShortRows bool
	// AnyNames says that the caller takes any header, so it would not notice a record in its place.
	AnyNames bool `json:"-"`
}

// Table is a text whose layout is known.
type Table struct {
	// Header has a name for each column, which may be empty.
	Header []string
	// HeaderLine is 0 for a table with no header.
	HeaderLine int
	// Titles counts the rows above the header that are not blank.
	Titles int
	// HeaderAssumed says, under Options.AnyNames, that only its place makes a row the header.
	HeaderAssumed bool
	// EmptyRows counts those with a cell for each column that Each has left out.
	EmptyRows int
	// AllQuoted says that quotes do not tell an empty text from a missing value.
	AllQuoted bool

	opts    Options
	open    func() io.Reader
	dialect dialect
	// header is the header as it was written.
	header    []Cell
	firstLine int
}

// Open finds the layout of a table. Each call of open must give its text from the start.
func Open(open func() io.Reader, opts Options) (_ *Table, err error) {
	t := &Table{opts: opts, open: open, dialect: dialect{delimiter: opts.Delimiter, noQuotes: opts.NoQuotes}}
	fromLine := opts.HeaderLine
	if opts.NoHeader {
		fromLine = opts.FirstLine
	}
	if declared := declaredDelimiter(open()); declared != 0 {
		fromLine = max(fromLine, 2)
		if opts.Delimiter == 0 {
			t.dialect.delimiter = declared
		}
	}
	if t.dialect.delimiter == 0 {
		if t.dialect.delimiter, err = t.findDelimiter(fromLine); err != nil {
			return nil, err
		}
	}
	if err := t.readHeader(fromLine); err != nil {
		return nil, err
	}
	if len(t.Header) > MaxColumns {
		return nil, errs.New(errs.ErrTooLarge, "the table has %d columns, and the limit is %d", len(t.Header), MaxColumns)
	}
	return t, nil
}

// Delimiter returns what separates the cells.
func (t *Table) Delimiter() byte { return t.dialect.delimiter }

func (t *Table) readHeader(fromLine int) error {
	rows, err := takeSample(t.open(), t.dialect, fromLine)
	rows = slices.DeleteFunc(rows, t.isPastEnd)
	switch {
	case err != nil && len(rows) < 2: // Each meets a later error again
		return err
	case t.opts.HeaderLine > 0 && (len(rows) == 0 || rows[0].Line != t.opts.HeaderLine):
		return atLine(t.opts.HeaderLine, "no row begins here, so it cannot be the --header-line")
	case len(rows) == 0:
		return errs.New(errs.ErrInvalid, "the input is empty")
	case slices.ContainsFunc(rows[0].Cells, func(c Cell) bool { return bytes.IndexByte(c.Text, 0) >= 0 }):
		return atLine(rows[0].Line, "this is not text in UTF-8: save it as CSV, or name its encoding, as with --encoding utf-16le")
	}
	if !t.opts.NoHeader && t.opts.HeaderLine == 0 {
		if t.Titles, err = rows.findHeader(t.opts.FirstLine > 0); err != nil {
			return err
		}
		rows = rows[t.Titles:]
		t.HeaderAssumed = t.opts.AnyNames && !rows.beginsWithNames()
	}
	if t.HeaderAssumed {
		if err := rows.checkTextHeader(); err != nil {
			return err
		}
	}
	if !t.dialect.padded && isPadded(rows[0].Cells) {
		t.dialect.padded = true
		return t.readHeader(fromLine)
	}
	t.AllQuoted = rows.allQuoted()
	usualExtent, _ := rows.usual(extent)
	t.Header = make([]string, max(len(rows[0].Cells), usualExtent))
	if t.opts.NoHeader {
		t.firstLine = rows[0].Line
		return nil
	}
	if len(t.Header) > len(rows[0].Cells) {
		return atLine(rows[0].Line, "the header has %d cells, and most rows have %d: name each column, or check --delimiter and --header-line",
			len(rows[0].Cells), usualExtent)
	}
	t.header = rows[0].Cells
	t.HeaderLine = rows[0].Line
	t.firstLine = max(t.HeaderLine+1, t.opts.FirstLine)
	for i, cell := range t.header {
		t.Header[i] = string(spelling.Trim(cell.Text))
	}
	return nil
}

// Each calls visit with the records, in batches that are valid during the call. A row has a
// cell for each column, or else an error.
func (t *Table) Each(ctx context.Context, visit func([]Row) error) error {
	return Convert(ctx, t, func(rows []Row, same *[]Row) { *same = rows }, func(rows *[]Row) error { return visit(*rows) })
}

// Convert is [Table.Each] that has convert turn the batches into results, several at a time.
// Visit gets those in order. A result is given to convert again once it has been visited.
func Convert[R any](ctx context.Context, t *Table, convert func([]Row, *R), visit func(*R) error) error {
	type work struct {
		batch
		result R
	}
	s := newSplitter(t.open(), t.dialect)
	t.EmptyRows = 0
	fill := func(b *work) error {
		err := s.fill(&b.batch)
		b.rows = slices.DeleteFunc(b.rows, t.leavesOut)
		for i := range b.rows {
			t.fitRow(&b.rows[i])
		}
		if t.opts.LastLine > 0 && s.line > t.opts.LastLine {
			return io.EOF
		}
		return err
	}
	totalLine := 0
	err := readahead.EachConverted(ctx, fill, func(b *work) { convert(b.rows, &b.result) }, func(b *work) error {
		if len(b.rows) > 0 {
			totalLine = 0
			if last := b.rows[len(b.rows)-1]; len(t.Header) > 1 && isTotal(last.Cells) {
				totalLine = last.Line
			}
		}
		return visit(&b.result)
	})
	if err == nil && totalLine > t.firstLine && t.opts.LastLine == 0 {
		return atLine(totalLine, "the last row looks like a total: give --last-line %d to leave it out, or --last-line %d if it is a record",
			totalLine-1, totalLine)
	}
	return err
}

func (t *Table) isPastEnd(row Row) bool { return t.opts.LastLine > 0 && row.Line > t.opts.LastLine }

// leavesOut reports whether a row is no record, and counts it if it is an empty one.
func (t *Table) leavesOut(row Row) bool {
	switch {
	case row.Line < t.firstLine || t.isPastEnd(row):
		return true
	case isBlank(row.Cells):
		if len(row.Cells) == len(t.Header) && extent(row.Cells) == 0 {
			t.EmptyRows++
		}
		return true
	}
	return len(t.header) > 1 && sameCells(row.Cells, t.header) // the header again, as in files that were joined
}

func (t *Table) fitRow(row *Row) {
	columns := len(t.Header)
	switch {
	case len(row.Cells) == columns:
	case extent(row.Cells) > columns:
		row.Err = errs.New(errs.ErrInvalid, "the row has %d cells, and the table %d columns: put quotes around a cell that has a %q, "+
			"or check --delimiter", extent(row.Cells), columns, t.dialect.delimiter)
	case len(row.Cells) > columns:
		row.Cells = row.Cells[:columns]
	case t.opts.ShortRows || t.header != nil && len(row.Cells) >= extent(t.header):
		row.Cells = append(row.Cells, make([]Cell, columns-len(row.Cells))...)
	default:
		row.Err = errs.New(errs.ErrInvalid, "the row has only %d of %d cells: give --short-rows if the rest are empty, "+
			"or --last-line %d if the table ends before it", len(row.Cells), columns, row.Line-1)
	}
}
