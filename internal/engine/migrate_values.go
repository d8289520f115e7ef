package engine

import (
	"bytes"
	"math"
	"math/big"
	"strconv"
	"unicode/utf8"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// convertible reports whether another type holds a value exactly. The fields of
// structs do not count, since each is carried over by itself.
func convertible(from, to *shape.Type, value []byte) bool {
	from = from.Target()
	to = to.Target()
	if msgp.IsNil(value) || carries(from, to) && from.Was == nil && from.Elem == nil {
		return true
	}
	all := true
	switch {
	case from.Kind == shape.List && to.Kind == shape.List:
		length := 0
		err := doc.Elements(value, func(element []byte) error {
			length++
			all = all && convertible(from.Elem, to.Elem, element)
			return nil
		})
		return err == nil && all && (to.Len == 0 || to.Len == length)
	case from.Kind == shape.Map && to.Kind == shape.Map:
		err := doc.Pairs(value, func(key, element []byte) error {
			all = all && convertible(from.Key, to.Key, key) && convertible(from.Elem, to.Elem, element)
			return nil
		})
		return err == nil && all
	}
	return convertScalar(from, to, value) != nil
}

// convertScalar returns a number, a string or bytes as another of those types, or
// nil if that cannot hold it exactly.
func convertScalar(from, to *shape.Type, value []byte) []byte {
	switch {
	case isNumber(from.Kind) && isNumber(to.Kind):
		return convertNumber(to.Kind, value)
	case from.Kind == shape.String:
		text, _, err := msgp.ReadStringZC(value)
		if err == nil {
			return convertText(to, text)
		}
	case from.Kind == shape.Bytes:
		text, _, err := msgp.ReadBytesZC(value)
		if err == nil {
			return convertText(to, text)
		}
	}
	return nil
}

func isNumber(k shape.Kind) bool { return k.Integer() || k.Float() }

func convertText(to *shape.Type, text []byte) []byte {
	switch {
	case to.Kind == shape.String && utf8.Valid(text):
		return msgp.AppendStringFromBytes(nil, text)
	case to.Kind == shape.Bytes && (to.Len == 0 || to.Len == len(text)):
		return msgp.AppendBytes(nil, text)
	}
	return nil
}

func convertNumber(to shape.Kind, value []byte) []byte {
	if n, _, err := msgp.ReadInt64Bytes(value); err == nil {
		return exactly(to, new(big.Float).SetInt64(n))
	}
	if n, _, err := msgp.ReadUint64Bytes(value); err == nil {
		return exactly(to, new(big.Float).SetUint64(n))
	}
	n, _, err := msgp.ReadFloat64Bytes(value)
	switch {
	case err != nil:
		return nil
	case !math.IsNaN(n):
		return exactly(to, big.NewFloat(n))
	case to.Float():
		return msgp.AppendFloat32(nil, float32(n))
	}
	return nil
}

// exactly encodes n as a number of some kind, or returns nil if it is none.
func exactly(kind shape.Kind, n *big.Float) []byte {
	switch {
	case kind == shape.Float32:
		if f, accuracy := n.Float32(); accuracy == big.Exact {
			return msgp.AppendFloat32(nil, f)
		}
	case kind == shape.Float64:
		if f, accuracy := n.Float64(); accuracy == big.Exact {
			return msgp.AppendFloat64(nil, f)
		}
	case n.IsInt():
		i, _ := n.Int(nil)
		least, greatest := kind.Range()
		if i.IsUint64() && i.Uint64() <= greatest {
			return msgp.AppendUint64(nil, i.Uint64())
		}
		if i.Sign() < 0 && i.IsInt64() && i.Int64() >= least {
			return msgp.AppendInt64(nil, i.Int64())
		}
	}
	return nil
}

// isZero reports whether a value is nil, empty or the zero of its type.
func isZero(t *shape.Type, value []byte) bool {
	if msgp.IsNil(value) {
		return true
	}
	if t.Kind == shape.Pointer {
		return false
	}
	if content, ok := contentOf(t, value); ok {
		return len(content) == 0
	}
	normal, err := doc.Normalize(nil, t, value)
	if err != nil {
		return false
	}
	zero, err := doc.Normalize(nil, t, doc.Zero(t))
	return err == nil && bytes.Equal(normal, zero)
}

// spellsZero reports whether a value is a string, such as "0.00", that gives the zero
// of another type when it is parsed.
func spellsZero(to *shape.Type, value []byte) bool {
	text, _, err := msgp.ReadStringBytes(value)
	if err != nil {
		return false
	}
	if to.Kind == shape.Bool {
		truth, err := strconv.ParseBool(text)
		return err == nil && !truth
	}
	n, err := strconv.ParseFloat(text, 64)
	return isNumber(to.Kind) && err == nil && n == 0
}

// contentOf returns the elements of a slice or a map, without their count and in one
// form. It returns false for other values.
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
	return content, err == nil
}
