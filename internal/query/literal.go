package query

import (
	"math"
	"reflect"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/format/tuple"
)

func invalid(format string, args ...any) error { return errs.New(errs.ErrInvalid, format, args...) }

// timestamp is a protobuf Timestamp.
type timestamp interface{ AsTime() time.Time }

var timeType = reflect.TypeFor[time.Time]()

// literal appends a condition's value as a tuple, for a field that is declared
// and stored as given. It converts the value only where that loses nothing.
func literal(dst []byte, value any, declared *shape.Type, stored *doc.Path) ([]byte, error) {
	v := reflect.ValueOf(value)
	if stamp, ok := value.(timestamp); ok && declared.Kind == shape.Time && (v.Kind() != reflect.Pointer || !v.IsNil()) {
		v = reflect.ValueOf(stamp.AsTime())
	}
	for hops := 0; v.Kind() == reflect.Pointer && hops < 8; hops++ {
		v = v.Elem()
	}
	if !v.IsValid() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.IsNil() && stored.Type.Nullable() {
		if !stored.Nullable {
			return nil, invalid("it is never nil: compare it with a %s", declared)
		}
		return doc.AppendTuple(dst, stored.Type, doc.Nil)
	}
	if encoded := appendPlain(dst, v, declared); encoded != nil {
		return encoded, nil
	}
	switch {
	case stored.Type.Kind == shape.List:
		return nil, invalid("it is a list: use Contains for an element")
	case stored.Type.Width() == 0:
		return nil, invalid("a %s can only be compared with nil", declared)
	case declared.Kind < shape.Binary || v.Type() != declared.Go:
		return nil, invalid("cannot compare it with the %s %s: it needs a %s, or a value that converts without loss", v.Type(), errs.Brief(v.Interface()), typeName(declared))
	}
	if declared.Width() != stored.Type.Width() {
		return nil, errs.New(errs.ErrSchema, "the stored struct has fields that this program lacks: compare its fields one by one")
	}
	document, err := declared.Encode(nil, v)
	if err != nil {
		return nil, err
	}
	return doc.AppendTuple(dst, stored.Type, document)
}

func typeName(t *shape.Type) string {
	if t.Go != nil {
		return t.Go.String()
	}
	return t.String()
}

// appendPlain appends v as a value of t, or returns nil if it is none.
func appendPlain(dst []byte, v reflect.Value, t *shape.Type) []byte {
	switch kind := v.Kind(); {
	case kind == reflect.String && (t.Kind == shape.String || t.Go == nil && t.Kind == shape.Text):
		return tuple.AppendString(dst, []byte(v.String()))
	case t.Kind.Integer():
		return appendInteger(dst, v, t.Kind)
	case t.Kind.Float():
		if f, ok := asFloat(v); ok && (t.Kind == shape.Float64 || float64(float32(f)) == f || math.IsNaN(f)) {
			return tuple.AppendFloat(dst, f)
		}
	case kind == reflect.Bool && t.Kind == shape.Bool:
		return tuple.AppendBool(dst, v.Bool())
	case t.Kind == shape.Time && v.CanConvert(timeType):
		at, plain := reflect.TypeAssert[time.Time](v)
		if !plain {
			at, _ = reflect.TypeAssert[time.Time](v.Convert(timeType))
		}
		return tuple.AppendTime(dst, at)
	case isBytes(v) && (t.Kind == shape.Bytes && (t.Len == 0 || t.Len == v.Len()) || t.Go == nil && t.Kind == shape.Binary):
		b := make([]byte, v.Len())
		for i := range b {
			b[i] = byte(v.Index(i).Uint())
		}
		return tuple.AppendBytes(dst, b)
	}
	return nil
}

func isBytes(v reflect.Value) bool {
	return (v.Kind() == reflect.Slice || v.Kind() == reflect.Array) && v.Type().Elem() == reflect.TypeFor[byte]()
}

func appendInteger(dst []byte, v reflect.Value, kind shape.Kind) []byte {
	if v.CanFloat() {
		switch f := v.Float(); {
		case f != math.Trunc(f) || f < math.MinInt64 || f >= 1<<64:
			return nil
		case f < 0:
			v = reflect.ValueOf(int64(f))
		default:
			v = reflect.ValueOf(uint64(f))
		}
	}
	switch least, greatest := kind.Range(); {
	case v.CanInt() && v.Int() >= least && (v.Int() < 0 || uint64(v.Int()) <= greatest):
		return tuple.AppendInt(dst, v.Int())
	case v.CanUint() && v.Uint() <= greatest:
		return tuple.AppendUint(dst, v.Uint())
	}
	return nil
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
