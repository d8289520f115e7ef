package plan

import (
	"reflect"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/mem"
)

// converted is the kind of a node that has a Conversion. Its Shape has the kind of what is stored.
const converted shape.Kind = 255

// Conversion stores the values of one type as those of another.
type Conversion struct {
	// Stored is the other type.
	Stored reflect.Type
	// Kind, unless it is 0, is the kind of scalar that the catalog gives to a Stored string.
	Kind shape.Kind
	// To sets stored from value, and From does the reverse. Both arguments are
	// addressable, and the first is zero.
	To   func(stored, value reflect.Value) error
	From func(value, stored reflect.Value) error
}

// builtInConversions recognise the types that need no set-up. Each returns nil for any other.
var builtInConversions = []func(reflect.Type) *Conversion{}

// conversionFor returns nil for a type that is stored as it is.
func (c *compiler) conversionFor(t reflect.Type) *Conversion {
	if conversion := c.Conversions[t]; conversion != nil {
		return conversion
	}
	for _, recognise := range builtInConversions {
		if conversion := recognise(t); conversion != nil {
			return conversion
		}
	}
	return nil
}

func (c *compiler) convertedNode(t reflect.Type, conversion *Conversion, path string, within []reflect.Type) (*Node, error) {
	stored, err := c.node(conversion.Stored, path, append(within, t))
	if err != nil {
		return nil, err
	}
	n := newNode(t, converted)
	n.conversion = conversion
	n.stored = stored
	encode := n.Shape.Encode
	*n.Shape = *stored.Shape
	n.Shape.Go = t
	n.Shape.Encode = encode
	if conversion.Kind != 0 {
		n.Shape.Kind = conversion.Kind
	}
	return n, nil
}

func (e encoder) converted(dst []byte, n *Node, p mem.Pointer) ([]byte, error) {
	stored := reflect.New(n.conversion.Stored)
	if err := n.conversion.To(stored.Elem(), mem.Value(n.Shape.Go, p)); err != nil {
		return nil, errs.New(errs.ErrInvalid, "converting a %s: %w", n.Shape.Go, err)
	}
	return e.value(dst, n.stored, stored.UnsafePointer())
}

func (d *Decoder) converted(n *Node, p mem.Pointer, b []byte) ([]byte, error) {
	stored := reflect.New(n.conversion.Stored)
	rest, err := d.value(n.stored, stored.UnsafePointer(), b)
	if err != nil {
		return nil, err
	}
	if err := n.conversion.From(mem.Value(n.Shape.Go, p), stored.Elem()); err != nil {
		return nil, errs.New(errs.ErrSchema, "converting to a %s: %w", n.Shape.Go, err)
	}
	return rest, nil
}
