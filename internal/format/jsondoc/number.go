package jsondoc

import (
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/format/number"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// exactNumber converts a JSON string or number to a value of an exact kind. Append
// writes a string, since many readers of JSON would round a number to a float.
func (r *reader) exactNumber(kind shape.Kind, v jsontext.Value) error {
	text := []byte(v)
	if v.Kind() == jsonString {
		text = r.unquote(v)
	}
	text, err := number.Canonical(kind, text)
	if err != nil {
		return invalid("%s does not fit %s: %w", abbreviate(v), kind, err)
	}
	r.out = msgp.AppendStringFromBytes(r.out, text)
	return nil
}
