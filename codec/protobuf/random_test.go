package protobuf_test

import (
	"flag"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
	"pgregory.net/rapid"
)

func init() { _ = flag.Set("rapid.seed", "1") } // the command line overrides it

// fill gives random values to some of the fields of m, unknown ones included.
func fill(t *rapid.T, m protoreflect.Message, depth int) {
	md := m.Descriptor()
	if md.FullName() == "google.protobuf.Timestamp" {
		m.Set(md.Fields().Get(0), protoreflect.ValueOfInt64(rapid.Int64().Draw(t, "seconds")))
		m.Set(md.Fields().Get(1), protoreflect.ValueOfInt32(rapid.Int32Range(0, 1e9-1).Draw(t, "nanos")))
		return
	}
	for i := range md.Fields().Len() {
		fd := md.Fields().Get(i)
		if fd.Cardinality() == protoreflect.Required || depth < 3 && rapid.IntRange(0, 1+4*depth).Draw(t, "odds") == 1 {
			fillField(t, m, fd, depth+1)
		}
	}
	if rapid.IntRange(0, 4).Draw(t, "unknown") == 1 {
		m.SetUnknown(protowire.AppendBytes(protowire.AppendTag(nil, 900, protowire.BytesType), someBytes.Draw(t, "unknown")))
	}
}

func fillField(t *rapid.T, m protoreflect.Message, fd protoreflect.FieldDescriptor, depth int) {
	count := rapid.IntRange(0, 3)
	switch {
	case fd.IsMap():
		entries := m.Mutable(fd).Map()
		for range count.Draw(t, "entries") {
			entries.Set(value(t, fd.MapKey(), protoreflect.Value{}, depth).MapKey(), value(t, fd.MapValue(), entries.NewValue(), depth))
		}
	case fd.IsList():
		list := m.Mutable(fd).List()
		for range count.Draw(t, "elements") {
			list.Append(value(t, fd, list.NewElement(), depth))
		}
	default:
		m.Set(fd, value(t, fd, m.NewField(fd), depth))
	}
}

var (
	someBytes  = rapid.SliceOfN(rapid.Byte(), 0, 200)
	someFloats = rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{math.NaN(), math.Inf(-1), math.Copysign(0, -1)}))
)

func value(t *rapid.T, fd protoreflect.FieldDescriptor, blank protoreflect.Value, depth int) protoreflect.Value {
	var v any
	switch label := string(fd.Name()); fd.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		fill(t, blank.Message(), depth)
		return blank
	case protoreflect.EnumKind:
		v = protoreflect.EnumNumber(rapid.Int32().Draw(t, label))
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		v = rapid.Int32().Draw(t, label)
	case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Sfixed64Kind:
		v = rapid.Int64().Draw(t, label)
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		v = rapid.Uint32().Draw(t, label)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		v = rapid.Uint64().Draw(t, label)
	case protoreflect.FloatKind:
		v = float32(someFloats.Draw(t, label))
	case protoreflect.DoubleKind:
		v = someFloats.Draw(t, label)
	case protoreflect.BoolKind:
		v = rapid.Bool().Draw(t, label)
	case protoreflect.BytesKind:
		v = someBytes.Draw(t, label)
	default:
		v = rapid.String().Draw(t, label)
		if fd.Syntax() == protoreflect.Proto2 {
			v = string(someBytes.Draw(t, label))
		}
	}
	return protoreflect.ValueOf(v)
}
