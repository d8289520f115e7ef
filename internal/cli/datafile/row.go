package datafile

import (
	"bytes"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/cli/spelling"
	"github.com/kvmap/kvmap/internal/cli/spreadsheet"
	"github.com/kvmap/kvmap/internal/cli/table"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// binding says where a field's value is: in a column or, for a struct, in those of its parts.
type binding struct {
	field *shape.Field
	// name is the field's, in msgpack.
	name   []byte
	parts  []*binding
	column int
	style  *spelling.Style
	// optional says that an empty cell is zero.
	optional bool
}

// bind puts the field at the end of a path in a column.
func (b *binding) bind(path []*shape.Field, column int) *binding {
	if len(path) == 0 {
		b.column = column
		return b
	}
	i := slices.IndexFunc(b.parts, func(part *binding) bool { return part.field == path[0] })
	if i < 0 {
		i = len(b.parts)
		b.parts = append(b.parts, &binding{field: path[0], name: msgp.AppendString(nil, path[0].Name)})
	}
	return b.parts[i].bind(path[1:], column)
}

// sortAs puts the parts in the order of a struct's fields, in which they are read fastest.
func (b *binding) sortAs(t *shape.Type) {
	slices.SortFunc(b.parts, func(x, y *binding) int { return slices.Index(t.Fields, x.field) - slices.Index(t.Fields, y.field) })
	for _, part := range b.parts {
		part.sortAs(part.field.Type.Target())
	}
}

// rowEncoder turns the rows of a table into documents.
type rowEncoder struct {
	root      binding
	input     *jsondoc.Input
	allQuoted bool
	// escapes says that a cell for text may be an escape: see isEscape.
	escapes bool
	// unnamed has the columns with no header and no field, which must be empty.
	unnamed []int
}

func (e *rowEncoder) append(dst []byte, row table.Row) ([]byte, error) {
	if row.Err != nil {
		return nil, row.Err
	}
	for _, column := range e.unnamed {
		if len(row.Cells[column].Text) > 0 {
			return nil, invalid("column %d has a value and no header: name its field, or give --ignore-unknown", column+1)
		}
	}
	return e.appendStruct(dst, &e.root, row.Cells)
}

func (e *rowEncoder) appendStruct(dst []byte, b *binding, cells []table.Cell) (_ []byte, err error) {
	dst = msgp.AppendMapHeader(dst, uint32(len(b.parts)))
	for _, part := range b.parts {
		dst = append(dst, part.name...)
		switch {
		case part.parts == nil:
			dst, err = e.appendCell(dst, part, cells[part.column])
		case part.field.Type.Nullable() && e.allMissing(part, cells):
			dst = msgp.AppendNil(dst)
		default:
			dst, err = e.appendStruct(dst, part, cells)
		}
		if err != nil {
			return nil, errs.InField(part.field.Name, err)
		}
	}
	return dst, nil
}

func (e *rowEncoder) allMissing(b *binding, cells []table.Cell) bool {
	if b.parts == nil {
		return isMissing(cells[b.column], e.allQuoted)
	}
	return !slices.ContainsFunc(b.parts, func(part *binding) bool { return !e.allMissing(part, cells) })
}

func (e *rowEncoder) appendCell(dst []byte, b *binding, cell table.Cell) ([]byte, error) {
	t := b.field.Type
	if isMissing(cell, e.allQuoted) {
		if b.optional || t.Kind == shape.String {
			return append(dst, doc.Zero(t)...), nil
		}
		return b.style.AppendMissing(dst, t)
	}
	text, marked := spreadsheet.Unmark(cell.Text)
	kind := t.Target().Kind
	isText := kind == shape.String || kind == shape.Text
	switch {
	case isText && marked:
		return msgp.AppendStringFromBytes(dst, text), nil
	case e.isEscape(kind, text):
		document, _, err := e.input.Parse(dst, t, text)
		return document, err
	}
	out, err := b.style.Append(dst, t, text)
	if err == nil || !errors.Is(err, spelling.ErrOtherSpelling) {
		return out, err
	}
	if kind == shape.Any && !jsontext.Value(text).IsValid() {
		return msgp.AppendStringFromBytes(dst, text), nil
	}
	value, err := e.input.ParseArgument(t, string(text))
	return append(dst, value...), err
}

// isEscape reports whether a cell has JSON's form for text that is not UTF-8, or for a
// time that RFC 3339 cannot hold.
func (e *rowEncoder) isEscape(kind shape.Kind, text []byte) bool {
	if kind == shape.Time {
		return bytes.HasPrefix(text, []byte("["))
	}
	return e.escapes && (kind == shape.String || kind == shape.Text) && bytes.HasPrefix(text, []byte(`{"$bytes":`))
}
