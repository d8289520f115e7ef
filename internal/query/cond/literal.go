package cond

import (
	"bytes"
	"math"
	"reflect"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/format/tuple"
)

// timestamp is a protobuf Timestamp.
type timestamp interface{ AsTime() time.Time }

// maxPointers is how many pointers are followed to a value, since one may point to itself.
const maxPointers = 8

var timeType = reflect.TypeFor[time.Time]()

// appendLiteral appends a condition's value as a tuple, for a field that is declared
// and stored as given. It converts the value only where that loses nothing.
func appendLiteral(dst []byte, value any, declared *shape.Type, stored *doc.Path) ([]byte, error) {
	value, err := heldValue(value, declared)
	if err != nil {
		return nil, err
	}
	if t, v := convertedType(value, declared); t != nil {
		return appendEncoded(dst, v, t, stored.Type)
	}
	declared = declared.Target()
	v := unwrap(value, declared)
	nilCollection := (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.IsNil()
	if !v.IsValid() || nilCollection && stored.Type.Nullable() {
		if !stored.Nullable {
			return nil, invalid("it is never nil: compare it with a %s", declared)
		}
		return doc.AppendTuple(dst, stored.Type, doc.Nil)
	}
	if declared.Kind.Exact() {
		return appendNumber(dst, v, declared.Kind)
	}
	if encoded := appendScalar(dst, v, declared); encoded != nil {
		return encoded, nil
	}
	if err := checkEncodable(v, declared, stored.Type); err != nil {
		return nil, err
	}
	return appendEncoded(dst, v, declared, stored.Type)
}

// appendEncoded appends v, which has the declared Go type, by way of its stored form.
func appendEncoded(dst []byte, v reflect.Value, declared, stored *shape.Type) ([]byte, error) {
	document, err := declared.Encode(nil, v)
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(document, doc.Nil) {
		if err := checkComparable(declared, stored); err != nil {
			return nil, err
		}
	}
	return doc.AppendTuple(dst, stored, document)
}

// unwrap follows pointers, and turns a Timestamp into a time for a time field. For
// nil it returns the zero Value.
func unwrap(value any, declared *shape.Type) reflect.Value {
	v := reflect.ValueOf(value)
	if stamp, ok := value.(timestamp); ok && declared.Kind == shape.Time {
		if v.Kind() != reflect.Pointer || !v.IsNil() {
			return reflect.ValueOf(stamp.AsTime())
		}
	}
	for hops := 0; v.Kind() == reflect.Pointer && hops < maxPointers; hops++ {
		v = v.Elem()
	}
	return v
}

// checkEncodable returns nil if the field is a struct or a type that marshals
// itself, and v has exactly that type. Otherwise it says why they do not compare.
func checkEncodable(v reflect.Value, declared, stored *shape.Type) error {
	if stored.Width() > 0 && (declared.Kind < shape.Binary || v.Type() != declared.Go) {
		return invalid("cannot compare it with the %s %s: it needs a %s, or a value that converts without loss",
			v.Type(), errs.PrivateValue(errs.Brief(v.Interface())), typeName(declared))
	}
	return checkComparable(declared, stored)
}

// checkComparable returns why a field compares with no value other than nil, or nil.
func checkComparable(declared, stored *shape.Type) error {
	switch {
	case stored.Kind == shape.List:
		return invalid("it is a list: use Contains for an element")
	case stored.Width() == 0:
		return invalid("a %s can only be compared with nil", declared)
	case declared.Width() != stored.Width():
		return errs.New(errs.ErrSchema, "the stored struct has fields that this program lacks: compare its fields one by one")
	}
	return nil
}

func typeName(t *shape.Type) string {
	if t.Go != nil {
		return t.Go.String()
	}
	return t.String()
}

// appendScalar appends v as a value of t, or returns nil if it does not convert.
// Without a Go type, a type that marshals itself is given by its stored form.
func appendScalar(dst []byte, v reflect.Value, t *shape.Type) []byte {
	switch {
	case t.Kind == shape.String || t.Kind == shape.Text && t.Go == nil:
		if v.Kind() == reflect.String {
			return tuple.AppendString(dst, []byte(v.String()))
		}
	case t.Kind.Integer():
		return appendInteger(dst, v, t.Kind)
	case t.Kind.Float():
		return appendFloat(dst, v, t.Kind)
	case t.Kind.Formatted():
		return appendFormatted(dst, v, t)
	case t.Kind == shape.Bool:
		if v.Kind() == reflect.Bool {
			return tuple.AppendBool(dst, v.Bool())
		}
	case t.Kind == shape.Time:
		if v.CanConvert(timeType) {
			return tuple.AppendTime(dst, asTime(v))
		}
	case t.Kind == shape.Bytes:
		if isBytes(v) && (t.Len == 0 || t.Len == v.Len()) {
			return appendBytes(dst, v)
		}
	case t.Kind == shape.Binary && t.Go == nil:
		if isBytes(v) {
			return appendBytes(dst, v)
		}
	}
	return nil
}

// asTime converts v only if it has to, since that allocates.
func asTime(v reflect.Value) time.Time {
	if at, ok := reflect.TypeAssert[time.Time](v); ok {
		return at
	}
	at, _ := reflect.TypeAssert[time.Time](v.Convert(timeType))
	return at
}

func isBytes(v reflect.Value) bool {
	return (v.Kind() == reflect.Slice || v.Kind() == reflect.Array) && v.Type().Elem() == reflect.TypeFor[byte]()
}

// appendBytes copies byte by byte, since Value.Bytes refuses an array that has no address.
func appendBytes(dst []byte, v reflect.Value) []byte {
	b := make([]byte, v.Len())
	for i := range b {
		b[i] = byte(v.Index(i).Uint())
	}
	return tuple.AppendBytes(dst, b)
}

// appendInteger returns nil unless v is a whole number in the range of kind.
func appendInteger(dst []byte, v reflect.Value, kind shape.Kind) []byte {
	if v.CanFloat() {
		f := v.Float()
		if f != math.Trunc(f) || f < math.MinInt64 || f >= 1<<64 {
			return nil
		}
		if f < 0 {
			v = reflect.ValueOf(int64(f))
		} else {
			v = reflect.ValueOf(uint64(f))
		}
	}
	least, greatest := kind.Range()
	switch {
	case v.CanInt() && v.Int() >= least && (v.Int() < 0 || uint64(v.Int()) <= greatest):
		return tuple.AppendInt(dst, v.Int())
	case v.CanUint() && v.Uint() <= greatest:
		return tuple.AppendUint(dst, v.Uint())
	}
	return nil
}

// appendFloat returns nil unless v is a number that kind holds exactly.
func appendFloat(dst []byte, v reflect.Value, kind shape.Kind) []byte {
	f, exact := asFloat(v)
	if !exact {
		return nil
	}
	if kind != shape.Float64 && float64(float32(f)) != f && !math.IsNaN(f) {
		return nil
	}
	return tuple.AppendFloat(dst, f)
}

func asFloat(v reflect.Value) (f float64, exact bool) {
	switch {
	case v.CanFloat():
		return v.Float(), true
	case v.CanInt():
		f = float64(v.Int())
		return f, f < 1<<63 && int64(f) == v.Int()
	case v.CanUint():
		f = float64(v.Uint())
		return f, f < 1<<64 && uint64(f) == v.Uint()
	}
	return 0, false
}
