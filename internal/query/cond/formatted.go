package cond

import (
	"reflect"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// appendFormatted appends a string as the address, date or time that it spells. It returns
// nil if v is no such string.
func appendFormatted(dst []byte, v reflect.Value, t *shape.Type) []byte {
	if v.Kind() != reflect.String {
		return nil
	}
	text, err := doc.Canonical(t.Kind, v.String())
	if err != nil {
		return nil
	}
	dst, _ = doc.AppendTuple(dst, t, msgp.AppendString(nil, text)) // Canonical has checked it
	return dst
}
