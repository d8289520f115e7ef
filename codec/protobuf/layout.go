package protobuf

import (
	"reflect"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kvmap/kvmap/internal/format/shape"
)

// layout is what the generated Go code says about a message's fields.
type layout struct {
	goType     reflect.Type
	fields     []member // in the descriptor's order
	nested     []member // the fields that hold messages
	extensible bool     // it may have extensions
	hasOneof   bool
	timestamp  bool // it is google.protobuf.Timestamp
	// shape describes the message, with its Go names as the stored names.
	shape func() (*shape.Type, error)
}

// member is one field of a message.
type member struct {
	protoreflect.FieldDescriptor
	goName string
	goType reflect.Type // of the struct's field; nil in a dynamic message
}

var layouts sync.Map // of protoreflect.MessageType to *layout

// layoutOf returns the layout of m's type. It caches the result.
func layoutOf(m protoreflect.Message) *layout {
	if l, ok := layouts.Load(m.Type()); ok {
		return l.(*layout)
	}
	md := m.Descriptor()
	blank := m.New()
	l := &layout{
		shape:      sync.OnceValues(func() (*shape.Type, error) { return describe(blank, nil) }),
		goType:     generated(m).Type(),
		extensible: md.ExtensionRanges().Len() > 0,
		timestamp:  isTimestamp(md),
	}
	for i := range md.Fields().Len() {
		f := newMember(m, md.Fields().Get(i))
		l.fields = append(l.fields, f)
		if valueOf(f).Message() != nil {
			l.nested = append(l.nested, f)
		}
		l.hasOneof = l.hasOneof || oneofName(f) != ""
	}
	layouts.Store(m.Type(), l)
	return l
}

// member returns a field of the message, or an extension of it.
func (l *layout) member(fd protoreflect.FieldDescriptor) member {
	if fd.IsExtension() {
		return member{FieldDescriptor: fd, goName: fd.TextName()}
	}
	return l.fields[fd.Index()]
}

// pointerOf returns the program's own pointer to m, without the wrapper that an
// older message has.
func pointerOf(m protoreflect.Message) protoadapt.MessageV1 {
	return protoadapt.MessageV1Of(m.Interface())
}

// generated returns the Go struct behind m.
func generated(m protoreflect.Message) reflect.Value { return reflect.ValueOf(pointerOf(m)).Elem() }

// valueOf returns the descriptor of f's values. For a map, that is not f's own, which
// describes an entry.
func valueOf(f member) protoreflect.FieldDescriptor {
	if f.IsMap() {
		return f.MapValue()
	}
	return f.FieldDescriptor
}

// oneofName returns the name of f's oneof, or "". It ignores the oneof that protoc makes
// up for an optional field.
func oneofName(f member) string {
	if o := f.ContainingOneof(); o != nil && !o.IsSynthetic() {
		return string(o.Name())
	}
	return ""
}

// newMember describes a field of m. It reads the Go name from the generated code, since
// each generator has its own rules for a name that clashes with a method's.
func newMember(m protoreflect.Message, fd protoreflect.FieldDescriptor) member {
	probe := m.New()
	if fd.ContainingOneof() != nil { // a member's Go field is in a struct of its own
		probe.Set(fd, probe.NewField(fd))
	}
	sf, ok := findField(generated(probe), strconv.Itoa(int(fd.Number())))
	if !ok {
		return member{FieldDescriptor: fd, goName: string(fd.Name())}
	}
	name := strings.TrimPrefix(sf.Name, "xxx_hidden_") // as the opaque API has it
	bare := strings.TrimRight(name, "_")
	for _, candidate := range []string{name, bare, "_" + bare} {
		if _, ok := generated(probe).Addr().Type().MethodByName("Get" + candidate); ok {
			return member{fd, candidate, sf.Type}
		}
	}
	return member{fd, name, sf.Type}
}

// findField finds the field of a generated struct, or of a oneof that is set in
// it, by the number in its tag: `protobuf:"varint,1,opt,name=id"`.
func findField(v reflect.Value, number string) (reflect.StructField, bool) {
	for sf, field := range v.Fields() {
		if _, rest, _ := strings.Cut(sf.Tag.Get("protobuf"), ","); strings.HasPrefix(rest, number+",") {
			return sf, true
		}
		if sf.Tag.Get("protobuf_oneof") != "" && !field.IsNil() {
			return findField(field.Elem().Elem(), number)
		}
	}
	return reflect.StructField{}, false
}
