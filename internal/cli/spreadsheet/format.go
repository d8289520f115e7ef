// Package spreadsheet writes documents as CSV in which text stays text when a
// spreadsheet opens it, and nil differs from "". docs/cli.md specifies the cells.
//
// It does not use encoding/csv, which cannot quote an empty cell.
package spreadsheet

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// ByteOrderMark begins a file for a spreadsheet, which may otherwise not take it for UTF-8.
const ByteOrderMark = "\ufeff"

// joinPrefix begins the name of a field that holds related records.
const joinPrefix = "@"

// Format turns documents of one type into lines of CSV. It is safe for concurrent use.
type Format struct {
	// Verbatim leaves text unmarked, for a reader that is a program.
	Verbatim bool

	root   column
	header []string
}

// column is one cell or, for a struct that is spread over several, their columns.
type column struct {
	*shape.Field
	parts []column
	// zero stands in where a document lacks the field.
	zero []byte
}

// NewFormat returns the format for documents of the struct t.
func NewFormat(t *shape.Type) *Format {
	f := new(Format)
	f.root.parts = f.addColumns("", t)
	return f
}

// addColumns spreads the structs that are never nil, and single joins. Neither can contain itself.
func (f *Format) addColumns(prefix string, t *shape.Type) (columns []column) {
	for _, field := range t.Fields {
		if field.Name == shape.Unknown {
			continue
		}
		c := column{Field: field, zero: doc.Zero(field.Type)}
		name, isJoin := strings.CutPrefix(field.Name, joinPrefix)
		switch inner := field.Type.Target(); {
		case len(inner.Fields) > 0 && (isJoin || field.Type.Kind == shape.Struct):
			c.parts = f.addColumns(prefix+name+".", inner)
		case isJoin:
			f.header = append(f.header, prefix+name+"[]")
		default:
			f.header = append(f.header, prefix+name)
		}
		columns = append(columns, c)
	}
	return columns
}

// AppendHeader appends the line that names the columns.
func (f *Format) AppendHeader(dst []byte) []byte {
	for _, name := range f.header {
		dst = append(f.appendText(dst, []byte(name)), ',')
	}
	return endLine(dst)
}

// Append appends a document's line.
func (f *Format) Append(dst, document []byte) ([]byte, error) {
	dst, err := f.appendParts(dst, f.root.parts, document)
	if err != nil {
		return nil, err
	}
	return endLine(dst), nil
}

// endLine replaces the comma that follows the last cell.
func endLine(dst []byte) []byte { return append(bytes.TrimSuffix(dst, []byte{','}), '\n') }

// appendParts appends the cells of a struct, which may be nil, each with a comma after it.
func (f *Format) appendParts(dst []byte, parts []column, document []byte) (_ []byte, err error) {
	fields := fieldReader{document: document}
	for i := range parts {
		c := &parts[i]
		var value []byte
		if value, err = fields.find(c); err != nil {
			return nil, err
		}
		if c.parts != nil {
			dst, err = f.appendParts(dst, c.parts, value)
		} else {
			dst, err = f.appendCell(dst, c.Type.Target(), value)
			dst = append(dst, ',')
		}
		if err != nil {
			return nil, errs.InField(c.Name, err)
		}
	}
	return dst, nil
}

// fieldReader finds the fields of a struct. Each search begins after the last field found,
// so a document that has them in the order of the columns is read once.
type fieldReader struct {
	document []byte
	// rest has the last left of the document's size fields.
	rest       []byte
	left, size int
}

func (r *fieldReader) find(c *column) (value []byte, err error) {
	if msgp.IsNil(r.document) {
		return doc.Nil, nil
	}
	for tried := 0; tried == 0 || tried < r.size; tried++ {
		if r.left == 0 {
			if r.size, r.rest, err = doc.MapHeader(r.document); err != nil || r.size == 0 {
				return c.zero, err
			}
			r.left = r.size
		}
		var name []byte
		if name, r.rest, err = doc.Name(r.rest); err != nil {
			return nil, err
		}
		if value, r.rest, err = doc.Split(r.rest); err != nil {
			return nil, err
		}
		r.left--
		if string(name) == c.Name {
			return value, nil
		}
	}
	return c.zero, nil
}

func (f *Format) appendCell(dst []byte, t *shape.Type, value []byte) ([]byte, error) {
	switch {
	case msgp.IsNil(value):
		return dst, nil
	case t.Kind <= shape.Uint64: // a bool or an integer needs neither quotes nor a mark
		return jsondoc.Append(dst, t, value)
	case t.Kind == shape.String || t.Kind == shape.Text || t.Kind == shape.Addr:
		text, _, err := msgp.ReadStringZC(value)
		if err != nil {
			return nil, doc.Mismatch(value, t)
		}
		if utf8.Valid(text) {
			return f.appendText(dst, text), nil
		}
	}
	start := len(dst)
	dst, err := jsondoc.Append(dst, t, value)
	if err != nil {
		return nil, err
	}
	cell := dst[start:]
	if t.Kind >= shape.JSON || cell[0] != '"' {
		return quote(dst, start), nil
	}
	// What is left is a scalar in quotes, with no escapes in it.
	dst = append(dst[:start], cell[1:len(cell)-1]...)
	if isText(t.Kind, dst[start:]) {
		return f.finishText(dst, start), nil
	}
	return dst, nil
}

// isText reports whether a scalar that JSON has in quotes is no number or time to a spreadsheet.
func isText(kind shape.Kind, cell []byte) bool {
	if kind.Exact() {
		return bytes.ContainsAny(cell, "/@")
	}
	return kind != shape.Time && !kind.Formatted()
}

func (f *Format) appendText(dst, text []byte) []byte {
	return f.finishText(append(dst, text...), len(dst))
}

// finishText marks and quotes, as needed, the text at dst[start:].
func (f *Format) finishText(dst []byte, start int) []byte {
	if !f.Verbatim && needsMark(dst[start:]) {
		dst = slices.Insert(dst, start, mark)
	}
	return quote(dst, start)
}

// needsQuotes has the bytes that end a cell for some reader. Many take a semicolon or a tab for a comma.
var needsQuotes = [256]bool{',': true, '"': true, '\n': true, '\r': true, ';': true, '\t': true}

// quote puts the cell at dst[start:] in quotes, if it would not be read back without them.
func quote(dst []byte, start int) []byte {
	cell := dst[start:]
	if len(cell) > 0 && cell[0] != ' ' && cell[len(cell)-1] != ' ' && !hasSpecial(cell) {
		return dst
	}
	// The quoted cell is built after the plain one, and then takes its place.
	end := len(dst)
	dst = append(dst, '"')
	for {
		before, after, found := bytes.Cut(cell, []byte{'"'})
		dst = append(dst, before...)
		if !found {
			break
		}
		dst = append(dst, '"', '"')
		cell = after
	}
	dst = append(dst, '"')
	return append(dst[:start], dst[end:]...)
}

func hasSpecial(cell []byte) bool {
	for _, c := range cell {
		if needsQuotes[c] {
			return true
		}
	}
	return false
}
