// Package message is where package codec/protobuf plugs in, so that a program
// without messages links no protobuf library.
package message

import (
	"reflect"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/mem"
)

// Support is what kvmap needs of protobuf.
type Support interface {
	// Describe returns the message whose generated struct is t. Names gives the
	// stored name of any field that has a name tag, by its dotted Go names.
	Describe(t reflect.Type, names map[string]string) (Type, error)

	// ToDoc appends the document for a payload, and FromDoc does the reverse.
	// Between them nothing is lost, unknown fields included. They follow the
	// catalog's type, and run none of the application's code.
	ToDoc(dst []byte, t *shape.Type, payload []byte) ([]byte, error)
	FromDoc(dst []byte, t *shape.Type, doc []byte) ([]byte, error)
}

// Type is one message type. Its pointers are to the generated struct.
type Type interface {
	// Shape returns the message's stored type. Its Go member is set for each field
	// that can be a key or be compared.
	Shape() *shape.Type
	// Descriptor returns a FileDescriptorSet that defines the message, and the message's full name.
	Descriptor() (files []byte, name string)

	Marshal(dst []byte, p mem.Pointer) ([]byte, error)
	Unmarshal(p mem.Pointer, payload []byte) error

	// Field returns the field that stored names lead to. They must not go through a list or a map.
	Field(names []string) Field
}

// Field reads and writes one field of the entity at p, as a value in msgpack.
// For an entity that is a plain struct, plan.Route implements it.
type Field interface {
	// Append appends the field's value: its zero where there is none.
	Append(dst []byte, p mem.Pointer) ([]byte, error)
	// Set changes the field, or leaves it as it was and returns an error.
	Set(p mem.Pointer, value []byte) error
}

var support Support

// Register is called from the init function of package codec/protobuf.
func Register(s Support) { support = s }

// Registered returns what Register was given.
func Registered() (Support, error) {
	if support == nil {
		return nil, errs.New(errs.ErrUnsupported, `protobuf messages need their codec: import _ "github.com/kvmap/kvmap/codec/protobuf"`)
	}
	return support, nil
}

// Is reports whether t is the generated struct of a message, and not merely a
// struct that embeds one.
func Is(t reflect.Type) bool {
	generated := reflect.TypeFor[interface{ ProtoMessage() }]()
	if t.Kind() != reflect.Struct || !reflect.PointerTo(t).Implements(generated) {
		return false
	}
	for f := range t.Fields() {
		if f.Anonymous && (f.Type.Implements(generated) || reflect.PointerTo(f.Type).Implements(generated)) {
			return false
		}
	}
	return true
}
