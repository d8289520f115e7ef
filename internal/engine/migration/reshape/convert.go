package reshape

import (
	"math"
	"math/big"
	"slices"
	"unicode/utf8"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// AlwaysFits reports whether every value of one type is a value of another. The fields
// of structs do not count, since each is carried over by itself.
func AlwaysFits(from, to *shape.Type) bool {
	switch {
	case to.Kind == shape.Pointer && from.Kind != shape.Pointer:
		return AlwaysFits(from, to.Elem)
	case from.Len != to.Len || from.Kind == shape.Opaque:
		return false
	case !to.Kind.Holds(from.Kind) && !slices.Contains(from.Was, to.Kind):
		return false
	}
	keysFit := from.Key == nil || AlwaysFits(from.Key, to.Key)
	return keysFit && (from.Elem == nil || AlwaysFits(from.Elem, to.Elem))
}

// valueFits is AlwaysFits for one value, which the other type must hold exactly.
func valueFits(from, to *shape.Type, value []byte) bool {
	from = from.Target()
	to = to.Target()
	switch {
	case msgp.IsNil(value):
		return true
	case AlwaysFits(from, to) && from.Was == nil && from.Elem == nil:
		return true
	case from.Kind == shape.List && to.Kind == shape.List:
		return listFits(from, to, value)
	case from.Kind == shape.Map && to.Kind == shape.Map:
		return mapFits(from, to, value)
	}
	return convertScalar(from, to, value) != nil
}

func listFits(from, to *shape.Type, list []byte) bool {
	fits := true
	length := 0
	err := doc.Elements(list, func(element []byte) error {
		length++
		fits = fits && valueFits(from.Elem, to.Elem, element)
		return nil
	})
	if err != nil {
		return false
	}
	return fits && (to.Len == 0 || to.Len == length)
}

func mapFits(from, to *shape.Type, pairs []byte) bool {
	fits := true
	err := doc.Pairs(pairs, func(key, element []byte) error {
		fits = fits && valueFits(from.Key, to.Key, key) && valueFits(from.Elem, to.Elem, element)
		return nil
	})
	if err != nil {
		return false
	}
	return fits
}

// convertScalar returns a number, a string or bytes as another of those types, or
// nil if that cannot hold it exactly.
func convertScalar(from, to *shape.Type, value []byte) []byte {
	switch {
	case isNumber(from.Kind) && isNumber(to.Kind):
		if from.Kind.Exact() || to.Kind.Exact() {
			return convertExact(from.Kind, to.Kind, value)
		}
		return convertNumber(to.Kind, value)
	case from.Kind == shape.String:
		text, _, err := msgp.ReadStringZC(value)
		if err != nil {
			return nil
		}
		return convertText(to, text)
	case from.Kind == shape.Bytes:
		text, _, err := msgp.ReadBytesZC(value)
		if err != nil {
			return nil
		}
		return convertText(to, text)
	}
	return nil
}

func isNumber(k shape.Kind) bool { return k.Integer() || k.Float() || k.Exact() }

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
		return encodeExact(to, new(big.Float).SetInt64(n))
	}
	if n, _, err := msgp.ReadUint64Bytes(value); err == nil {
		return encodeExact(to, new(big.Float).SetUint64(n))
	}
	n, _, err := msgp.ReadFloat64Bytes(value)
	if err != nil {
		return nil
	}
	switch {
	case !math.IsNaN(n):
		return encodeExact(to, big.NewFloat(n))
	case to.Float():
		return msgp.AppendFloat32(nil, float32(n))
	}
	return nil
}

// encodeExact encodes n as a number of some kind, or returns nil if that would change it.
func encodeExact(kind shape.Kind, n *big.Float) []byte {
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
