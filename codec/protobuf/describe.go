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
	names    map[string]string       // stored names, by dotted Go names
	messages map[*layout]*shape.Type // those met so far, which lets a message contain itself
}

func describe(m protoreflect.Message, names map[string]string) (*shape.Type, error) {
	d := describer{names: names, messages: map[*layout]*shape.Type{}}
	return d.message(m, "")
}

// message describes the message found at a path, which is empty or ends in a dot. All
// uses of a message share one shape, except a use in which d.names renames a field.
func (d describer) message(m protoreflect.Message, path string) (*shape.Type, error) {
	l := layoutOf(m)
	shareable := !d.renamesUnder(path)
	if t := d.messages[l]; t != nil && shareable {
		return t, nil
	}
	t := &shape.Type{Kind: shape.Struct, Go: l.goType}
	t.Encode = func(dst []byte, v reflect.Value) ([]byte, error) { return encode(dst, t, v) }
	if shareable || path == "" {
		d.messages[l] = t
	}
	for _, f := range l.fields {
		if err := d.addField(t, m, f, path+f.goName); err != nil {
			return nil, errs.InField(f.goName, err)
		}
	}
	t.Fields = append(t.Fields, &shape.Field{Name: shape.Unknown, GoName: shape.Unknown, Type: scalarType(protoreflect.BytesKind)})
	return t, nil
}

func (d describer) renamesUnder(path string) bool {
	for renamed := range d.names {
		if strings.HasPrefix(renamed, path) {
			return true
		}
	}
	return false
}

// addField adds f, which is a field of m, to the shape of m.
func (d describer) addField(to *shape.Type, m protoreflect.Message, f member, path string) error {
	name := cmp.Or(d.names[path], f.goName)
	if other := to.Field(name); other != nil {
		return errs.New(errs.ErrInvalid,
			"it would be stored as %s, and so would field %s: tag one with another name=…", name, other.GoName)
	}
	t, err := d.value(m, f, path+".")
	if err != nil {
		return err
	}
	switch {
	case f.IsMap():
		t = &shape.Type{Kind: shape.Map, Key: scalarType(f.MapKey().Kind()), Elem: t}
	case f.IsList():
		t = &shape.Type{Kind: shape.List, Elem: t, Go: reflect.SliceOf(t.Go)}
	case f.HasPresence() && t.Kind != shape.Pointer:
		t.Zero = nil // these bytes can be nil
		t = pointerTo(t, "")
	}
	stored := &shape.Field{Name: name, GoName: f.goName, Number: int32(f.Number()), Oneof: oneofName(f), Type: t}
	to.Fields = append(to.Fields, stored)
	return nil
}

// value describes one value of f. The pointer to a message says whether it is
// written as a group, since the message's own shape is shared.
func (d describer) value(m protoreflect.Message, f member, path string) (*shape.Type, error) {
	switch v := valueOf(f); {
	case v.Enum() != nil:
		t := scalarType(v.Kind())
		t.Go = cmp.Or(f.goType, t.Go)
		for t.Go.Kind() != reflect.Int32 { // the enum's own type is inside a pointer, slice or map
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

// newValue returns an empty value of f or, for a list or a map, of one element.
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
