package browse

import (
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// never stands for the expiry of a record that has none.
const never = "never"

// Text renders a value as JSON, but without the quotes around a string.
func Text(t *shape.Type, value []byte) (string, error) {
	if msgp.NextType(value) == msgp.StrType {
		text, _, err := msgp.ReadStringBytes(value)
		return text, err
	}
	text, err := jsondoc.AppendForDisplay(nil, t, value)
	if err != nil {
		return "", err
	}
	if text[0] != '"' {
		return string(text), nil
	}
	text, err = jsontext.AppendUnquote(nil, text)
	return string(text), err
}

// Cells renders some fields of a document of type t. A field that it lacks is "".
func Cells(t *shape.Type, document []byte, fields []string) ([]string, error) {
	cells := make([]string, len(fields))
	err := doc.Pairs(document, func(key, value []byte) error {
		name, _, err := doc.Name(key)
		if err != nil {
			return err
		}
		for i, field := range fields {
			if field != string(name) {
				continue
			}
			cells[i], err = Text(t.Field(field).Type, value)
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return cells, nil
}

// Expires returns the name of the view's expires field, or "".
func (v *View) Expires() string { return v.entity.Expires }

// RecordCells is Cells with a word for no expiry in the field named expires.
func RecordCells(t *shape.Type, document []byte, fields []string, expires string) ([]string, error) {
	cells, err := Cells(t, document, fields)
	if err != nil {
		return nil, err
	}
	if i := slices.Index(fields, expires); i >= 0 && isNoTime(cells[i]) {
		cells[i] = never
	}
	return cells, nil
}

// isNoTime reports whether a cell shows a time that is absent, nil or zero.
func isNoTime(cell string) bool {
	at, err := time.Parse(time.RFC3339Nano, cell)
	if err != nil {
		return cell == "" || cell == "null"
	}
	return at.IsZero()
}

// Fields returns the names of a struct's fields. It leaves out the one that holds the
// unknown fields of a protobuf message.
func Fields(t *shape.Type) (names []string) {
	for _, f := range t.Fields {
		if f.Name != shape.Unknown {
			names = append(names, f.Name)
		}
	}
	return names
}
