package table

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
)

// Cell is a value of a row, without its quotes.
type Cell struct {
	Text   []byte
	Quoted bool
	// escaped says that Text still has its quotes doubled.
	escaped bool
}

// Row is a line of a table, or several if a cell has line breaks.
type Row struct {
	Cells []Cell
	// Line is where the row begins, from 1.
	Line int
	// Err says why the row is no row of its table.
	Err error
}

// batch is some rows, with the memory that they are in.
type batch struct {
	text  []byte
	cells []Cell
	rows  []Row
}

const batchBytes = 128 << 10

// maxCells bounds the memory of a row. It is above MaxColumns, so that the delimiter of a
// table that is too wide is still found.
const maxCells = 10 * MaxColumns

var errTooManyCells = errs.New(errs.ErrTooLarge, "the row has too many cells, since a table may have %d columns", MaxColumns)

// dialect is how cells are written.
type dialect struct {
	delimiter byte
	// noQuotes makes a quote a character like any other.
	noQuotes bool
	// padded says that spaces follow each delimiter.
	padded bool
}

// splitter divides text into rows and cells. Package encoding/csv would not tell an empty
// cell from "", would change the line breaks inside cells, and has no limit on a row.
type splitter struct {
	dialect
	input io.Reader
	// rest is the beginning of a row that the last batch did not hold in full.
	rest []byte
	// line is where the next row begins.
	line  int
	ended bool
	// stops has the bytes that end a cell with no quotes.
	stops [256]bool
}

func newSplitter(input io.Reader, d dialect) *splitter {
	s := &splitter{dialect: d, input: input, line: 1}
	s.stops[d.delimiter] = true
	s.stops['\n'] = true
	s.stops['\r'] = true
	return s
}

func atLine(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", line, errs.New(errs.ErrInvalid, format, args...))
}

// fill puts the next rows in b. With the last of them, it returns io.EOF.
func (s *splitter) fill(b *batch) error {
	b.cells = b.cells[:0]
	b.rows = b.rows[:0]
	if len(s.rest) > doc.MaxSize {
		return fmt.Errorf("line %d: %w: look for a quote that is not closed", s.line, doc.ErrTooBig)
	}
	if err := s.read(b); err != nil {
		return err
	}
	text := b.text
	for len(text) > 0 {
		size, err := s.splitRow(b, text)
		if err != nil {
			return err
		}
		if size == 0 {
			break
		}
		text = text[size:]
	}
	s.rest = append(s.rest[:0], text...)
	if s.ended {
		return io.EOF
	}
	return nil
}

// read gives b the rest of the last batch, and at least as much again.
func (s *splitter) read(b *batch) error {
	size := len(s.rest) + max(batchBytes, len(s.rest))
	b.text = append(slices.Grow(b.text[:0], size), s.rest...)
	for len(b.text) < size {
		n, err := s.input.Read(b.text[len(b.text):size])
		b.text = b.text[:len(b.text)+n]
		if err == io.EOF {
			s.ended = true
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// splitRow adds the first row of text to b, and returns its size. That is 0 if more
// of the row is still to be read.
func (s *splitter) splitRow(b *batch, text []byte) (size int, err error) {
	first := len(b.cells)
	breaks := 0
	at, plain := s.splitUnquoted(b, text)
	for {
		for s.padded && at < len(text) && text[at] == ' ' {
			at++
		}
		start := at
		if at < len(text) && text[at] == '"' && !s.noQuotes {
			var cell Cell
			cell, at, err = s.quoted(text, at, s.line+breaks)
			if err != nil {
				return 0, err
			}
			breaks += lineBreaks(cell.Text)
			b.cells = append(b.cells, cell)
		} else {
			at = max(at, plain)
			for at < len(text) && !s.stops[text[at]] {
				at++
			}
			b.cells = append(b.cells, Cell{Text: text[start:at]})
		}
		if at == len(text) || text[at] != s.delimiter {
			break
		}
		if len(b.cells)-first > maxCells {
			return 0, fmt.Errorf("line %d: %w", s.line, errTooManyCells)
		}
		at++
	}
	if at >= len(text)-1 && !s.ended { // a line feed may follow a carriage return
		return 0, nil
	}
	if !utf8.Valid(text[:at]) {
		return 0, atLine(s.line, "the text is not UTF-8: name its encoding, as with --encoding windows-1252")
	}
	cells := slices.Clip(b.cells[first:])
	for i := range cells {
		if cells[i].escaped {
			cells[i].Text = bytes.ReplaceAll(cells[i].Text, []byte(`""`), []byte(`"`))
		}
	}
	b.rows = append(b.rows, Row{Cells: cells, Line: s.line})
	s.line += breaks + 1
	if bytes.HasPrefix(text[at:], []byte("\r\n")) {
		at++
	}
	return min(at+1, len(text)), nil
}

// splitUnquoted is the quick way through a row's cells up to the last, or the first that has a
// quote. It returns the offset of the cell at which it has stopped, and one up to which that has no stop.
func (s *splitter) splitUnquoted(b *batch, text []byte) (at, plain int) {
	const maxLine = 4096 // bounds the search where lines end in carriage returns
	if s.padded {
		return 0, 0
	}
	text = text[:min(len(text), maxLine)]
	for _, stop := range []byte{'\n', '\r', '"'} {
		if i := bytes.IndexByte(text, stop); i >= 0 {
			text = text[:i]
		}
	}
	for {
		size := bytes.IndexByte(text[at:], s.delimiter)
		if size < 0 {
			return at, len(text)
		}
		b.cells = append(b.cells, Cell{Text: text[at : at+size]})
		at += size + 1
	}
}

// quoted reads the cell whose quote opens at an offset. It returns the offset after the
// cell, which is the end of text if more of the cell may be still to be read.
func (s *splitter) quoted(text []byte, open, line int) (cell Cell, end int, err error) {
	const remedy = "double the quotes inside a cell, or give --no-quotes if they are only text"
	cell.Quoted = true
	end = open + 1
	for {
		i := bytes.IndexByte(text[end:], '"')
		if i < 0 && s.ended {
			return cell, 0, atLine(line, "a quote is not closed: %s", remedy)
		}
		if i < 0 {
			return cell, len(text), nil
		}
		end += i + 1
		if end == len(text) || text[end] != '"' {
			break
		}
		cell.escaped = true
		end++
	}
	cell.Text = text[open+1 : end-1]
	for end < len(text) && text[end] == ' ' && s.delimiter != ' ' {
		end++
	}
	if end < len(text) && !s.stops[text[end]] {
		return cell, 0, atLine(line, "text follows the quote that closes a cell: %s", remedy)
	}
	return cell, end, nil
}

func lineBreaks(text []byte) (n int) {
	for i, c := range text {
		if c == '\n' || c == '\r' && (i+1 == len(text) || text[i+1] != '\n') {
			n++
		}
	}
	return n
}
