// Package doc works on documents: records in msgpack, as maps from stored field
// names to values. It needs a shape.Type and no Go type.
//
// A document is the payload of the msgpack codec, and the form that every other
// codec's payload is converted to for indexes, conditions and references. That
// way each of those is written once.
package doc

import (
	"fmt"
	"slices"
	"time"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/number"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// The limits on a record.
const (
	MaxDepth = 1000
	MaxSize  = 64 << 20
)

// The errors for passing a limit.
var (
	ErrTooDeep = errs.New(errs.ErrTooLarge, "the value is nested more than %d deep, or has a pointer cycle", MaxDepth)
	ErrTooBig  = errs.New(errs.ErrTooLarge, "the record is larger than the limit of %d MiB", MaxSize>>20)
)

// Nil is the encoded nil value. It has no spare capacity, so appending to it copies it.
var Nil = msgp.AppendNil(nil)[:1:1]

// Mismatch returns the error for a value at the start of b that could not be read
// as want: ErrCorrupt if it is not msgpack at all, and otherwise ErrSchema. The
// error shows a number, and never text, which may be a secret.
func Mismatch(b []byte, want fmt.Stringer) error {
	if _, err := msgp.Skip(b); err != nil {
		return Malformed(err)
	}
	switch found := msgp.NextType(b); found {
	case msgp.IntType, msgp.UintType, msgp.Float32Type, msgp.Float64Type:
		number, _, _ := msgp.ReadIntfBytes(b)
		return errs.New(errs.ErrSchema, "stored %v does not fit %s", errs.PrivateValue(number), want)
	case msgp.StrType:
		return errs.New(errs.ErrSchema, "stored string does not fit %s", want)
	default:
		return errs.New(errs.ErrSchema, "stored %s does not fit %s", found, want)
	}
}

// Malformed returns the error for a payload, in any codec, that does not parse.
func Malformed(err error) error {
	return errs.New(errs.ErrCorrupt, "the payload is malformed: %w", errs.Private(err))
}

// Split returns the first value in b and what follows it.
func Split(b []byte) (value, rest []byte, err error) {
	if size := fixedSize(b, 0); size > 0 {
		return b[:size], b[size:], nil
	}
	if rest, err = msgp.Skip(b); err != nil {
		return nil, nil, Malformed(err)
	}
	return b[:len(b)-len(rest)], rest, nil
}

// ListHeader reads the length of a list. It refuses a length greater than the
// number of bytes left, so a caller may allocate by it even if b is damaged.
func ListHeader(b []byte) (n int, rest []byte, err error) {
	if n, ok := shortHeader(b, fixarray); ok {
		return n, b[1:], nil
	}
	size, rest, err := msgp.ReadArrayHeaderBytes(b)
	if err != nil || uint64(size) > uint64(len(rest)) {
		return 0, nil, Mismatch(b, shape.List)
	}
	return int(size), rest, nil
}

// MapHeader is ListHeader for a map or a struct.
func MapHeader(b []byte) (n int, rest []byte, err error) {
	if n, ok := shortHeader(b, fixmap); ok {
		return n, b[1:], nil
	}
	size, rest, err := msgp.ReadMapHeaderBytes(b)
	if err != nil || uint64(size) > uint64(len(rest)) {
		return 0, nil, Mismatch(b, shape.Map)
	}
	return int(size), rest, nil
}

// Name reads the name of a struct's field.
func Name(b []byte) (name, rest []byte, err error) {
	if name, rest, ok := ShortString(b); ok {
		return name, rest, nil
	}
	if name, rest, err = msgp.ReadStringZC(b); err != nil {
		return nil, nil, Malformed(err)
	}
	return name, rest, nil
}

// Elements calls visit with each element of a list. A nil list has none.
func Elements(list []byte, visit func(element []byte) error) error {
	if msgp.IsNil(list) {
		return nil
	}
	n, rest, err := ListHeader(list)
	if err != nil {
		return err
	}
	for range n {
		var element []byte
		if element, rest, err = Split(rest); err != nil {
			return err
		}
		if err := visit(element); err != nil {
			return err
		}
	}
	return nil
}

// Pairs calls visit with each encoded key and value of a map or a struct.
func Pairs(m []byte, visit func(key, value []byte) error) error {
	n, rest, err := MapHeader(m)
	if err != nil {
		return err
	}
	for range n {
		var key, value []byte
		if key, rest, err = Split(rest); err != nil {
			return err
		}
		if value, rest, err = Split(rest); err != nil {
			return err
		}
		if err := visit(key, value); err != nil {
			return err
		}
	}
	return nil
}

// PutHeader writes the header of a list or a map of n items after the items, for
// a caller that could not count them first. That caller has reserved one byte at
// dst[at]; the items move up if the header needs more. The function header is
// msgp.AppendArrayHeader or msgp.AppendMapHeader.
func PutHeader(dst []byte, at, n int, header func([]byte, uint32) []byte) []byte {
	if n < 16 { // the header is one byte
		header(dst[at:at], uint32(n))
		return dst
	}
	return slices.Replace(dst, at, at+1, header(nil, uint32(n))...)
}

// Zero returns the encoded zero value of t, which is what a missing field reads
// as. The caller must not change it.
func Zero(t *shape.Type) []byte {
	switch {
	case t.Zero != nil:
		return t.Zero
	case t.Nullable() || t.Kind == shape.Opaque:
		return Nil
	case t.Kind == shape.Bool:
		return msgp.AppendBool(nil, false)
	case t.Kind.Float():
		return msgp.AppendFloat32(nil, 0)
	case t.Kind.Exact():
		return msgp.AppendString(nil, number.Zero)
	case t.Kind.Formatted():
		return msgp.AppendString(nil, ZeroText(t.Kind))
	case t.Kind == shape.String:
		return msgp.AppendString(nil, "")
	case t.Kind == shape.Bytes:
		return msgp.AppendBytes(nil, make([]byte, t.Len))
	case t.Kind == shape.Time:
		return AppendTime(nil, time.Time{})
	case t.Kind == shape.List:
		return append(msgp.AppendArrayHeader(nil, uint32(t.Len)), slices.Repeat(Zero(t.Elem), t.Len)...)
	case t.Kind == shape.Struct:
		return msgp.AppendMapHeader(nil, 0)
	}
	return msgp.AppendInt(nil, 0)
}
