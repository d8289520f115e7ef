package kv

import (
	"cmp"
	"math"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/mem"
)

// comparand gives a value the name by which errors call it.
type comparand[T any] struct{ Value T }

// canonical returns the same string for values that CompareAndSwap takes as equal.
// It is their msgpack, which is deterministic, with each time in UTC and a single
// form for each of zero and NaN, and for equal decimals and big numbers.
func (m *Map[T]) canonical(value T) (string, error) {
	encoded, err := m.compared.Append(nil, mem.Of(&comparand[T]{value}))
	if err != nil {
		return "", err
	}
	encoded, err = appendCanonical(nil, m.compared.Shape, encoded)
	if err != nil {
		return "", err
	}
	return string(encoded), nil
}

// These bytes delimit containers in the canonical form. No msgpack scalar begins
// with one of them.
const (
	listStart    = 0xdd
	mapStart     = 0xdf
	containerEnd = 0xc1
)

// appendCanonical appends the canonical form of a msgpack value. It needs the type
// to recognize a time with an offset, which is stored as text.
func appendCanonical(dst []byte, t *shape.Type, value []byte) ([]byte, error) {
	t = t.Target()
	kind := msgp.NextType(value)
	switch {
	case kind != msgp.NilType && t.Kind == shape.Time:
		instant, _, err := doc.ReadTime(value)
		if err != nil {
			return nil, err
		}
		return doc.AppendTime(dst, instant.UTC()), nil
	case kind != msgp.NilType && t.Kind.Exact():
		element, err := doc.AppendTuple(nil, t, value)
		if err != nil {
			return nil, err
		}
		return msgp.AppendBytes(dst, element), nil
	case kind == msgp.Float32Type || kind == msgp.Float64Type:
		f, _, err := msgp.ReadFloat64Bytes(value)
		if err != nil {
			return nil, err
		}
		return msgp.AppendFloat64(dst, canonicalFloat(f)), nil
	case t.Kind == shape.Any && doc.IsTyped(value):
		held, inner, err := doc.ReadTyped(value)
		if err != nil {
			return nil, err
		}
		return appendCanonical(held.AppendHeader(dst), held.Type, inner)
	case kind == msgp.ArrayType:
		return appendCanonicalList(dst, t, value)
	case kind == msgp.MapType:
		return appendCanonicalMap(dst, t, value)
	}
	return append(dst, value...), nil
}

func appendCanonicalList(dst []byte, t *shape.Type, value []byte) ([]byte, error) {
	dst = append(dst, listStart)
	err := doc.Elements(value, func(element []byte) (err error) {
		dst, err = appendCanonical(dst, elementType(t, nil), element)
		return err
	})
	if err != nil {
		return nil, err
	}
	return append(dst, containerEnd), nil
}

func appendCanonicalMap(dst []byte, t *shape.Type, value []byte) ([]byte, error) {
	dst = append(dst, mapStart)
	err := doc.Pairs(value, func(key, element []byte) (err error) {
		dst = append(dst, key...)
		dst, err = appendCanonical(dst, elementType(t, key), element)
		return err
	})
	if err != nil {
		return nil, err
	}
	return append(dst, containerEnd), nil
}

// elementType returns the type of what a container holds under a key.
func elementType(t *shape.Type, key []byte) *shape.Type {
	if t.Kind == shape.Struct {
		name, _, _ := doc.Name(key) // cannot fail, since the value was just encoded from t
		return t.Field(string(name)).Type
	}
	return cmp.Or(t.Elem, t) // the containers in an interface hold interfaces
}

func canonicalFloat(f float64) float64 {
	switch {
	case f == 0: // also -0
		return 0
	case math.IsNaN(f):
		return math.NaN()
	}
	return f
}
