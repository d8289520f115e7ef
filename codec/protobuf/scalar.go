package protobuf

import (
	"math"
	"reflect"

	"github.com/tinylib/msgp/msgp"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// noBytes is empty bytes in msgpack, with no spare capacity.
var noBytes = msgp.AppendBytes(nil, nil)[:2:2]

// scalarType returns the shape of a kind that is not a message.
func scalarType(k protoreflect.Kind) *shape.Type {
	t := &shape.Type{Wire: k.String()}
	switch t.Wire {
	case "int32", "sint32", "sfixed32", "enum":
		t.Kind = shape.Int32
		t.Go = reflect.TypeFor[int32]()
	case "int64", "sint64", "sfixed64":
		t.Kind = shape.Int64
		t.Go = reflect.TypeFor[int64]()
	case "uint32", "fixed32":
		t.Kind = shape.Uint32
		t.Go = reflect.TypeFor[uint32]()
	case "uint64", "fixed64":
		t.Kind = shape.Uint64
		t.Go = reflect.TypeFor[uint64]()
	case "float":
		t.Kind = shape.Float32
		t.Go = reflect.TypeFor[float32]()
	case "double":
		t.Kind = shape.Float64
		t.Go = reflect.TypeFor[float64]()
	case "bool":
		t.Kind = shape.Bool
		t.Go = reflect.TypeFor[bool]()
	case "string":
		t.Kind = shape.String
		t.Go = reflect.TypeFor[string]()
	default:
		t.Kind = shape.Bytes
		t.Go = reflect.TypeFor[[]byte]()
		t.Zero = noBytes
	}
	return t
}

// wireType returns how one value of t is written, when it is not packed.
func wireType(t *shape.Type) protowire.Type {
	switch t.Wire {
	case "string", "bytes", "message":
		return protowire.BytesType
	case "fixed32", "sfixed32", "float":
		return protowire.Fixed32Type
	case "fixed64", "sfixed64", "double":
		return protowire.Fixed64Type
	case "group":
		return protowire.StartGroupType
	case "": // a pointer, list or map around the values
		if t.Kind == shape.Map || t.Elem == nil {
			return protowire.BytesType
		}
		return wireType(t.Elem)
	}
	return protowire.VarintType
}

// isNumber reports whether values of a wire type are 64 bits or fewer, and so
// can be packed.
func isNumber(typ protowire.Type) bool {
	return typ != protowire.BytesType && typ != protowire.StartGroupType
}

// readBits reads a number, and returns its length as package protowire does.
func readBits(typ protowire.Type, b []byte) (bits uint64, n int) {
	switch typ {
	case protowire.VarintType:
		return protowire.ConsumeVarint(b)
	case protowire.Fixed64Type:
		return protowire.ConsumeFixed64(b)
	}
	low, n := protowire.ConsumeFixed32(b)
	return uint64(low), n
}

func appendBits(dst []byte, typ protowire.Type, bits uint64) []byte {
	switch typ {
	case protowire.VarintType:
		return protowire.AppendVarint(dst, bits)
	case protowire.Fixed64Type:
		return protowire.AppendFixed64(dst, bits)
	}
	return protowire.AppendFixed32(dst, uint32(bits))
}

// zigzag reports whether t's varints have their sign in the lowest bit.
func zigzag(t *shape.Type) bool { return t.Wire == "sint32" || t.Wire == "sint64" }

// appendNumber appends the number that the wire format has as bits, in msgpack.
// It refuses one that protobuf would cut to 32 bits.
func appendNumber(dst []byte, t *shape.Type, bits uint64) ([]byte, error) {
	switch t.Kind {
	case shape.Bool:
		return msgp.AppendBool(dst, bits != 0), nil
	case shape.Float32:
		return msgp.AppendFloat32(dst, math.Float32frombits(uint32(bits))), nil
	case shape.Float64:
		return msgp.AppendFloat64(dst, math.Float64frombits(bits)), nil
	case shape.Uint32, shape.Uint64:
		if t.Kind == shape.Uint32 && bits > math.MaxUint32 {
			return nil, errs.New(errs.ErrSchema, "stored %d does not fit %s", bits, t)
		}
		return msgp.AppendUint64(dst, bits), nil
	}
	v := int64(bits)
	if zigzag(t) {
		v = protowire.DecodeZigZag(bits)
	} else if t.Wire == "sfixed32" {
		v = int64(int32(bits))
	}
	if t.Kind == shape.Int32 && v != int64(int32(v)) {
		return nil, errs.New(errs.ErrSchema, "stored %d does not fit %s", v, t)
	}
	return msgp.AppendInt64(dst, v), nil
}

// readNumber is the reverse of appendNumber.
func readNumber(t *shape.Type, b []byte) (bits uint64, rest []byte, err error) {
	fits := true
	switch t.Kind {
	case shape.Bool:
		var v bool
		v, rest, err = msgp.ReadBoolBytes(b)
		bits = protowire.EncodeBool(v)
	case shape.Float32, shape.Float64:
		var v float64
		v, rest, err = msgp.ReadFloat64Bytes(b)
		bits = math.Float64bits(v)
		if t.Kind == shape.Float32 {
			bits = uint64(math.Float32bits(float32(v)))
			fits = float64(float32(v)) == v || math.IsNaN(v)
		}
	case shape.Uint32, shape.Uint64:
		bits, rest, err = msgp.ReadUint64Bytes(b)
		fits = t.Kind == shape.Uint64 || bits <= math.MaxUint32
	default:
		var v int64
		v, rest, err = msgp.ReadInt64Bytes(b)
		bits = uint64(v)
		fits = t.Kind == shape.Int64 || v == int64(int32(v))
		if zigzag(t) {
			bits = protowire.EncodeZigZag(v)
		}
	}
	if err != nil || !fits {
		return 0, nil, doc.Mismatch(b, t)
	}
	return bits, rest, nil
}
