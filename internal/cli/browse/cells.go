package browse

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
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
	if text, _, err := msgp.ReadStringZC(value); err == nil {
		return string(text), nil
	}
	text, err := jsondoc.Append(nil, t, value)
	if err == nil && text[0] == '"' {
		text, err = jsontext.AppendUnquote(nil, text)
	}
	return string(text), err
}

// Cells renders some fields of a document of type t.
func Cells(t *shape.Type, document []byte, fields []string) ([]string, error) {
	cells := make([]string, len(fields))
	return cells, doc.Pairs(document, func(key, value []byte) error {
		name, _, err := doc.Name(key)
		for i := 0; err == nil && i < len(fields); i++ {
			if fields[i] == string(name) {
				cells[i], err = Text(t.Field(fields[i]).Type, value)
			}
		}
		return err
	})
}

// RecordCells is Cells for a record of the view, with a word for no expiry.
func (v *View) RecordCells(document []byte, fields []string) ([]string, error) {
	cells, err := Cells(v.Type, document, fields)
	i := slices.Index(fields, v.entity.Expires)
	if i < 0 || err != nil {
		return cells, err
	}
	at, unparsed := time.Parse(time.RFC3339Nano, cells[i])
	if cells[i] == "" || cells[i] == "null" || unparsed == nil && at.IsZero() {
		cells[i] = never
	}
	return cells, nil
}

// Fields returns the names of a struct's fields, without that which holds what is
// unknown of a message.
func Fields(t *shape.Type) (names []string) {
	for _, f := range t.Fields {
		if f.Name != shape.Unknown {
			names = append(names, f.Name)
		}
	}
	return names
}

// TypedKeyText is KeyText for a key of type t, which tells a UUID from other bytes.
func TypedKeyText(t *shape.Type, key any) string {
	parts, several := key.([]any)
	if !several {
		parts = []any{key}
	}
	var leaves []*shape.Type
	t.Leaves(nil, func(_ []string, leaf *shape.Type) { leaves = append(leaves, leaf) })
	if len(leaves) != len(parts) { // the key is damaged
		return KeyText(key)
	}
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = KeyText(part)
		raw, isBytes := part.([]byte)
		if !isBytes {
			continue
		}
		if text, err := Text(leaves[i], msgp.AppendBytes(nil, raw)); err == nil {
			texts[i] = text
		}
	}
	return strings.Join(texts, ",")
}

// KeyText renders the key of an error as Keys reads it.
func KeyText(key any) string {
	switch k := key.(type) {
	case []any:
		parts := make([]string, len(k))
		for i, part := range k {
			parts[i] = KeyText(part)
		}
		return strings.Join(parts, ",")
	case []byte:
		return base64.StdEncoding.EncodeToString(k)
	case time.Time:
		return k.Format(time.RFC3339Nano)
	}
	return fmt.Sprint(key)
}
