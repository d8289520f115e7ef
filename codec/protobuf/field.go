package protobuf

import (
	"errors"

	"github.com/tinylib/msgp/msgp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/mem"
)

// field is one field of an entity, or of a message inside it.
type field struct {
	entity  *entity
	through []protoreflect.FieldDescriptor // the messages between the entity and the field
	last    protoreflect.FieldDescriptor   // the field itself
	stored  *shape.Field
}

// owner returns the message that has the field, for reading. If a message on the way is
// not set, that is an empty one which cannot be changed.
func (f *field) owner(p mem.Pointer) protoreflect.Message {
	m := f.entity.at(p).ProtoReflect()
	for _, fd := range f.through {
		m = m.Get(fd).Message()
	}
	return m
}

func (f *field) Append(dst []byte, p mem.Pointer) ([]byte, error) {
	m := f.owner(p)
	t := f.stored.Type
	// The usual types of key and version are read directly. Others go through the wire format.
	switch kind := t.Target().Kind; {
	case !m.Has(f.last):
		return append(dst, doc.Zero(t)...), nil
	case kind == shape.Int64:
		return msgp.AppendInt64(dst, m.Get(f.last).Int()), nil
	case kind == shape.String:
		return msgp.AppendString(dst, m.Get(f.last).String()), nil
	}
	if err := new(checker).field(member{FieldDescriptor: f.last}, m.Get(f.last), 1); err != nil {
		return nil, errors.Unwrap(err) // the caller names the field
	}
	entries, err := marshalField(m, f.last)
	if err != nil {
		return nil, err
	}
	return fieldToDoc(dst, t, entries, 0)
}

// Set writes the value in the wire format, and has the library read it into an empty
// message. Only if that succeeds does it change the entity.
func (f *field) Set(p mem.Pointer, value []byte) error {
	var w writer
	if _, err := w.field(f.stored, value, 0); err != nil {
		return err
	}
	m := f.owner(p)
	if len(w.out) == 0 { // the value is nil or zero, which means not set
		if m.Has(f.last) {
			m.Clear(f.last)
		}
		return nil
	}
	alone := m.New()
	if err := (proto.UnmarshalOptions{AllowPartial: true}).Unmarshal(w.out, alone.Interface()); err != nil {
		return asInvalid(err)
	}
	m = f.entity.at(p).ProtoReflect()
	for _, fd := range f.through {
		m = m.Mutable(fd).Message()
	}
	m.Set(f.last, alone.Get(f.last))
	return nil
}
