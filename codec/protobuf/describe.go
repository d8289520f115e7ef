package protobuf

import (
	"cmp"
	"reflect"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// describer makes the shapes of a message and of those inside it.
type describer struct {
	names    map[string]string // stored names, by dotted Go names
	messages map[*layout]*shape.Type
}

func describe(m protoreflect.Message, names map[string]string) (*shape.Type, error) {
	d := describer{names: names, messages: map[*layout]*shape.Type{}}
	return d.message(m, "")
}

// message describes the message found at a path, which is empty or ends in a
// dot. The uses of a message share one shape, except where names make one differ.
func (d describer) message(m protoreflect.Message, path string) (*shape.Type, error) {
	l := layoutOf(m)
	tailored := false
	for named := range d.names {
		tailored = tailored || strings.HasPrefix(named, path)
	}
	if t := d.messages[l]; t != nil && !tailored {
		return t, nil
	}
	t := &shape.Type{Kind: shape.Struct, Go: l.goType}
	t.Encode = func(dst []byte, v reflect.Value) ([]byte, error) { return encode(dst, t, v) }
	if !tailored || path == "" {
		d.messages[l] = t
	}
	for _, f := range l.fields {
		if err := d.add(t, m, f, path+f.goName); err != nil {
			return nil, errs.InField(f.goName, err)
		}
	}
	t.Fields = append(t.Fields, &shape.Field{Name: shape.Unknown, GoName: shape.Unknown, Type: scalarType(protoreflect.BytesKind)})
	return t, nil
}

func (d describer) add(to *shape.Type, m protoreflect.Message, f member, path string) error {
	name := cmp.Or(d.names[path], f.goName)
	if other := to.Field(name); other != nil {
		return errs.New(errs.ErrInvalid, "it would be stored as %s, and so would field %s: tag one with another name=…", name, other.GoName)
	}
	t, err := d.value(m, f, path+".")
	switch {
	case err != nil:
		return err
	case f.IsMap():
		t = &shape.Type{Kind: shape.Map, Key: scalarType(f.MapKey().Kind()), Elem: t}
	case f.IsList():
		t = &shape.Type{Kind: shape.List, Elem: t, Go: reflect.SliceOf(t.Go)}
	case f.HasPresence() && t.Kind != shape.Pointer:
		t.Zero = nil // these bytes can be nil
		t = pointerTo(t, "")
	}
	to.Fields = append(to.Fields, &shape.Field{Name: name, GoName: f.goName, Number: int32(f.Number()), Oneof: oneofName(f), Type: t})
	return nil
}

// value describes one value of f. The pointer to a message says whether it is
// written as a group, since the message's own shape is shared.
func (d describer) value(m protoreflect.Message, f member, path string) (*shape.Type, error) {
	switch v := valueOf(f); {
	case v.Enum() != nil:
		t := scalarType(v.Kind())
		for t.Go = cmp.Or(f.goType, t.Go); t.Go.Kind() != reflect.Int32; {
			t.Go = t.Go.Elem()
		}
		return t, nil
	case v.Message() == nil:
		return scalarType(v.Kind()), nil
	case isTimestamp(v.Message()):
		return pointerTo(&shape.Type{Kind: shape.Time, Go: reflect.TypeFor[time.Time]()}, v.Kind().String()), nil
	}
	t, err := d.message(newValue(m, f).Message(), path)
	if err != nil {
		return nil, err
	}
	return pointerTo(t, valueOf(f).Kind().String()), nil
}

func pointerTo(t *shape.Type, wire string) *shape.Type {
	return &shape.Type{Kind: shape.Pointer, Elem: t, Wire: wire, Go: reflect.PointerTo(t.Go)}
}

func newValue(m protoreflect.Message, f member) protoreflect.Value {
	switch v := m.NewField(f.FieldDescriptor); {
	case f.IsMap():
		return v.Map().NewValue()
	case f.IsList():
		return v.List().NewElement()
	default:
		return v
	}
}

// encode appends the document of v, which is a generated struct.
func encode(dst []byte, t *shape.Type, v reflect.Value) ([]byte, error) {
	p := reflect.New(v.Type())
	p.Elem().Set(v)
	payload, err := Codec{}.Marshal(p.Interface())
	if err != nil {
		return nil, err
	}
	return support{}.ToDoc(dst, t, payload)
}
