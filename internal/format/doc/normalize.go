package doc

import (
	"bytes"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Normalize appends the value at the start of b with exactly the fields of t,
// in their order, and each number and map in one form. Values that are equal as
// a t then have equal bytes.
func Normalize(dst []byte, t *shape.Type, b []byte) ([]byte, error) {
	return normalize(dst, t, b, 0)
}

func normalize(dst []byte, t *shape.Type, b []byte, depth int) ([]byte, error) {
	t = t.Target()
	switch {
	case depth > MaxDepth:
		return nil, ErrTooDeep
	case msgp.IsNil(b):
		return msgp.AppendNil(dst), nil
	case t.Kind == shape.Struct:
		return normalizeStruct(dst, t, b, depth+1)
	case t.Kind == shape.List:
		return normalizeList(dst, t, b, depth+1)
	case t.Kind == shape.Map:
		return normalizeMap(dst, t, b, depth+1)
	case t.Kind == shape.Any && msgp.NextType(b) == msgp.MapType:
		return normalizeMap(dst, AnyMapType, b, depth+1)
	case t.Kind == shape.Any && msgp.NextType(b) == msgp.ArrayType:
		return normalizeHeld(dst, b, depth+1)
	case t.Kind.Exact():
		return normalizeNumber(dst, t, b)
	}
	// msgpack has several encodings of each number. The first reader to accept one decides its form.
	if v, _, err := msgp.ReadUint64Bytes(b); err == nil {
		return msgp.AppendUint64(dst, v), nil
	}
	if v, _, err := msgp.ReadInt64Bytes(b); err == nil {
		return msgp.AppendInt64(dst, v), nil
	}
	if v, _, err := msgp.ReadFloat64Bytes(b); err == nil {
		return msgp.AppendFloat64(dst, v), nil
	}
	value, _, err := Split(b)
	if err != nil {
		return nil, err
	}
	return append(dst, value...), nil
}

func normalizeStruct(dst []byte, t *shape.Type, b []byte, depth int) ([]byte, error) {
	dst = msgp.AppendMapHeader(dst, uint32(len(t.Fields)))
	for _, f := range t.Fields {
		value, err := fieldOf(b, f)
		if err != nil {
			return nil, errs.InField(f.Name, err)
		}
		dst = msgp.AppendString(dst, f.Name)
		if dst, err = normalize(dst, f.Type, value, depth); err != nil {
			return nil, errs.InField(f.Name, err)
		}
	}
	return dst, nil
}

func normalizeList(dst []byte, t *shape.Type, b []byte, depth int) ([]byte, error) {
	n, _, err := ListHeader(b)
	if err != nil {
		return nil, err
	}
	dst = msgp.AppendArrayHeader(dst, uint32(n))
	err = Elements(b, func(element []byte) (err error) {
		dst, err = normalize(dst, t.Elem, element, depth)
		return err
	})
	if err != nil {
		return nil, err
	}
	return dst, nil
}

func normalizeMap(dst []byte, t *shape.Type, b []byte, depth int) ([]byte, error) {
	var pairs [][]byte
	err := Pairs(b, func(key, value []byte) error {
		pair, err := normalize(nil, t.Key, key, depth)
		if err != nil {
			return err
		}
		if pair, err = normalize(pair, t.Elem, value, depth); err != nil {
			return err
		}
		pairs = append(pairs, pair)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return AppendSorted(dst, pairs), nil
}

// AppendSorted appends a map of pairs, each an encoded key and its value, in
// the order of their bytes. It sorts pairs.
func AppendSorted(dst []byte, pairs [][]byte) []byte {
	slices.SortFunc(pairs, bytes.Compare)
	dst = msgp.AppendMapHeader(dst, uint32(len(pairs)))
	for _, pair := range pairs {
		dst = append(dst, pair...)
	}
	return dst
}
