package api

import (
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// maxRendered is the most bytes of a list, a map or a struct that are worth turning into text.
const maxRendered = 1 << 20

// cell is a value for display.
type cell struct {
	// Text is nil for nil.
	Text *string `json:"text"`
	// Cut says that it is not all of the value.
	Cut  bool  `json:"cut,omitzero"`
	Link *link `json:"link,omitzero"`
}

// newCell renders a value in up to limit characters. One that has no text is described
// instead, so that it does not hide the rest of its record.
func newCell(t *shape.Type, value []byte, limit int) cell {
	if msgp.IsNil(value) {
		return cell{}
	}
	value = shortened(value, limit)
	if len(value) > maxRendered {
		return cell{Text: new(fmt.Sprintf("(%d bytes)", len(value))), Cut: true}
	}
	text, err := browse.Text(t, value)
	if err != nil {
		return cell{Text: new(fmt.Sprintf("(not shown: %v)", err)), Cut: true}
	}
	short := firstCharacters(text, limit)
	cut := len(short) < len(text)
	if !utf8.ValidString(short) {
		short = strconv.Quote(short)
	}
	return cell{Text: &short, Cut: cut}
}

// shortened returns the start of a long string or of long bytes, which has more than
// limit characters as text. It returns any other value as it is.
func shortened(value []byte, limit int) []byte {
	enough := (limit + 1) * utf8.UTFMax
	if len(value) <= enough {
		return value
	}
	if text, _, err := msgp.ReadStringZC(value); err == nil {
		return msgp.AppendStringFromBytes(nil, text[:min(len(text), enough)])
	}
	if raw, _, err := msgp.ReadBytesZC(value); err == nil {
		return msgp.AppendBytes(nil, raw[:min(len(raw), enough)])
	}
	return value
}

func firstCharacters(text string, n int) string {
	for at := range text {
		if n == 0 {
			return text[:at]
		}
		n--
	}
	return text
}

// fieldValues returns the values of some fields in a document of type t. Those that it lacks are zero.
func fieldValues(t *shape.Type, fields []string, document []byte) ([][]byte, error) {
	values := make([][]byte, len(fields))
	for i, name := range fields {
		values[i] = doc.Zero(t.Field(name).Type)
	}
	err := doc.Pairs(document, func(key, value []byte) error {
		name, _, err := doc.Name(key)
		if err != nil {
			return err
		}
		for i, field := range fields {
			if field == string(name) {
				values[i] = value
			}
		}
		return nil
	})
	return values, err
}
