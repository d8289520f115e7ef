package reshape

import (
	"bytes"
	"strconv"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// isZero reports whether a value is nil, empty or the zero of its type.
func isZero(t *shape.Type, value []byte) bool {
	if msgp.IsNil(value) {
		return true
	}
	if t.Kind == shape.Pointer {
		return false
	}
	if t.Kind.Exact() {
		return isExactZero(t, value)
	}
	if content, ok := contentOf(t, value); ok {
		return len(content) == 0
	}
	normal, err := doc.Normalize(nil, t, value)
	if err != nil {
		return false
	}
	zero, err := doc.Normalize(nil, t, doc.Zero(t))
	if err != nil {
		return false
	}
	return bytes.Equal(normal, zero)
}

// parsesToZero reports whether a value is a string, such as "0.00", that gives the zero
// of another type when it is parsed.
func parsesToZero(to *shape.Type, value []byte) bool {
	text, _, err := msgp.ReadStringBytes(value)
	if err != nil {
		return false
	}
	if to.Kind == shape.Bool {
		truth, err := strconv.ParseBool(text)
		if err != nil {
			return false
		}
		return !truth
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return false
	}
	return isNumber(to.Kind) && n == 0
}

// contentOf returns the elements of a slice or a map, without their count and
// normalized, so that they can be compared as bytes. It returns false for other values.
func contentOf(t *shape.Type, value []byte) ([]byte, bool) {
	t = t.Target()
	if t.Len > 0 || t.Kind != shape.Bytes && t.Elem == nil {
		return nil, false
	}
	content, err := doc.Normalize(nil, t, value)
	if err != nil {
		return nil, false
	}
	switch t.Kind {
	case shape.Bytes:
		content, _, err = msgp.ReadBytesZC(content)
	case shape.List:
		_, content, err = doc.ListHeader(content)
	default:
		_, content, err = doc.MapHeader(content)
	}
	if err != nil {
		return nil, false
	}
	return content, true
}
