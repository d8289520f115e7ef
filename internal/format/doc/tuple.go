package doc

import (
	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/format/tuple"
)

// AppendTuple appends the value at the start of b in the tuple encoding, by which
// keys, index entries and conditions are compared. For a value that has no order,
// such as a map, the tuple says only whether it is nil.
func AppendTuple(dst []byte, t *shape.Type, b []byte) ([]byte, error) {
	t = t.Target()
	if msgp.IsNil(b) {
		for range max(t.Width(), 1) {
			dst = tuple.AppendNil(dst)
		}
		return dst, nil
	}
	if t.Kind == shape.Struct && t.Width() > 0 {
		return appendFields(dst, t, b)
	}
	dst, err := appendScalar(dst, t.Kind, b)
	if err != nil {
		return nil, Mismatch(b, t)
	}
	return dst, nil
}

// appendScalar returns msgp's own error, and with it bytes that mean nothing.
func appendScalar(dst []byte, kind shape.Kind, b []byte) ([]byte, error) {
	switch {
	case kind.Signed():
		v, _, err := msgp.ReadInt64Bytes(b)
		return tuple.AppendInt(dst, v), err
	case kind == shape.String || kind == shape.Text || kind == shape.JSON:
		v, _, err := msgp.ReadStringZC(b)
		return tuple.AppendString(dst, v), err
	case kind.Unsigned():
		v, _, err := msgp.ReadUint64Bytes(b)
		return tuple.AppendUint(dst, v), err
	case kind == shape.Time:
		v, _, err := ReadTime(b)
		return tuple.AppendTime(dst, v), err
	case kind.Float():
		v, _, err := msgp.ReadFloat64Bytes(b)
		return tuple.AppendFloat(dst, v), err
	case kind == shape.Bytes || kind == shape.Binary:
		v, _, err := msgp.ReadBytesZC(b)
		return tuple.AppendBytes(dst, v), err
	case kind == shape.Bool:
		v, _, err := msgp.ReadBoolBytes(b)
		return tuple.AppendBool(dst, v), err
	case kind.Formatted():
		return appendFormatted(dst, kind, b)
	case kind.Exact():
		return appendNumberTuple(dst, kind, b)
	}
	return tuple.AppendBool(dst, true), nil
}

func appendFields(dst []byte, t *shape.Type, b []byte) ([]byte, error) {
	for _, f := range t.Fields {
		value, err := fieldOf(b, f)
		if err != nil {
			return nil, err
		}
		if dst, err = AppendTuple(dst, f.Type, value); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

// fieldOf returns the struct b from the value of its field f onwards, or the
// field's zero value if it is missing.
func fieldOf(b []byte, f *shape.Field) ([]byte, error) {
	value, err := (&step{name: f.Name}).field(b)
	if err != nil {
		return nil, err
	}
	if value == nil {
		return Zero(f.Type), nil
	}
	return value, nil
}

// ZeroTuple returns the tuple of the zero value that t, or its target, has.
func ZeroTuple(t *shape.Type) []byte {
	zero, _ := AppendTuple(nil, t, Zero(t.Target())) // a type's own zero always fits it
	return zero
}

// FromTuple is the reverse of AppendTuple. It appends in msgpack the value of type
// t at the start of a tuple, and returns the rest of the tuple. A time comes back in UTC.
func FromTuple(dst []byte, t *shape.Type, from []byte) (value, rest []byte, err error) {
	t = t.Target()
	if t.Kind == shape.Struct {
		dst = msgp.AppendMapHeader(dst, uint32(len(t.Fields)))
		for _, f := range t.Fields {
			dst = msgp.AppendString(dst, f.Name)
			if dst, from, err = FromTuple(dst, f.Type, from); err != nil {
				return nil, nil, errs.InField(f.Name, err)
			}
		}
		return dst, from, nil
	}
	e, rest, err := tuple.Next(from)
	if err != nil {
		return nil, nil, err
	}
	if e.Kind == tuple.Number {
		dst, err = appendNumberElement(dst, t.Kind, e)
		return dst, rest, err
	}
	return appendElement(dst, e), rest, nil
}

func appendElement(dst []byte, e tuple.Element) []byte {
	switch e.Kind {
	case tuple.Bytes:
		return msgp.AppendBytes(dst, e.Bytes)
	case tuple.String:
		return msgp.AppendStringFromBytes(dst, e.Bytes)
	case tuple.Int:
		return msgp.AppendInt64(dst, e.Int)
	case tuple.Uint:
		return msgp.AppendUint64(dst, e.Uint)
	case tuple.Float:
		return msgp.AppendFloat64(dst, e.Float)
	case tuple.Bool:
		return msgp.AppendBool(dst, e.Bool)
	case tuple.Time:
		return AppendTime(dst, e.Time)
	}
	return msgp.AppendNil(dst)
}
