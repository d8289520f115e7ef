package kv

import (
	"cmp"
	"math"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/plan"
)

// canonical returns the same text for values that CompareAndSwap takes as equal.
// That is their msgpack, which is deterministic, less what tells equal times and
// equal floats apart.
func canonical[T any](value T) (string, error) {
	node, p, err := plan.Source(&struct{ Value T }{value})
	if err != nil {
		return "", err
	}
	encoded, err := node.Append(nil, p)
	if err != nil {
		return "", err
	}
	encoded, err = appendCanonical(nil, node.Shape, encoded)
	return string(encoded), err
}

// appendCanonical needs the type since a time with an offset is stored as text.
func appendCanonical(dst []byte, t *shape.Type, value []byte) (_ []byte, err error) {
	const list, mapping, end = 0xdd, 0xdf, 0xc1 // no scalar begins with one of these
	switch kind, t := msgp.NextType(value), t.Target(); {
	case kind != msgp.NilType && t.Kind == shape.Time:
		instant, _, err := doc.ReadTime(value)
		return doc.AppendTime(dst, instant.UTC()), err
	case kind == msgp.Float32Type || kind == msgp.Float64Type:
		f, _, err := msgp.ReadFloat64Bytes(value)
		return msgp.AppendFloat64(dst, canonicalFloat(f)), err
	case kind == msgp.ArrayType:
		dst = append(dst, list)
		err = doc.Elements(value, func(element []byte) (err error) {
			dst, err = appendCanonical(dst, inner(t, nil), element)
			return err
		})
	case kind == msgp.MapType:
		dst = append(dst, mapping)
		err = doc.Pairs(value, func(key, element []byte) (err error) {
			dst, err = appendCanonical(append(dst, key...), inner(t, key), element)
			return err
		})
	default:
		return append(dst, value...), nil
	}
	return append(dst, end), err
}

// inner returns the type of what a container holds under a key.
func inner(t *shape.Type, key []byte) *shape.Type {
	if t.Kind == shape.Struct {
		name, _, _ := doc.Name(key) // canonical encoded it from t
		return t.Field(string(name)).Type
	}
	return cmp.Or(t.Elem, t) // the containers in an interface hold interfaces
}

func canonicalFloat(f float64) float64 {
	switch {
	case f == 0:
		return 0
	case math.IsNaN(f):
		return math.NaN()
	}
	return f
}
