package plan

import (
	"bytes"
	"maps"
	"reflect"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/nullable"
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

	// wrapper is set for a value with a Valid flag.
	wrapper *nullable.Wrapper
	// custom says that To and From run the application's code.
	custom bool
	// variants says that Stored is a pointer to a holder of variants.
	variants bool
	// newFieldsOnly says that a field which is stored without the conversion stays so.
	newFieldsOnly bool
}

// builtInConversions recognise the types that need no set-up. Each returns nil for any other.
var builtInConversions = []func(reflect.Type) *Conversion{
	wrapperConversion, addrConversion, civilConversion, numberConversion,
}

// conversionFor returns nil for a type that is stored as it is.
func (c *compiler) conversionFor(t reflect.Type) *Conversion {
	if c.allOldForms {
		return nil
	}
	if conversion := c.Conversions[t]; conversion != nil {
		return conversion
	}
	for _, recognise := range builtInConversions {
		if conversion := recognise(t); conversion != nil {
			return conversion
		}
	}
	return methodConversion(t)
}

// convertedNode compiles a type that has a conversion. Its shape is a copy of the stored
// type's, which finishConversions completes.
func (c *compiler) convertedNode(t reflect.Type, conversion *Conversion, path string, within []reflect.Type) (*Node, error) {
	stored, err := c.storedNode(t, conversion, path, within)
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
	n.Shape.Stored = stored.Shape
	n.Shape.Converted = stored.Shape.Old == nil
	if conversion.wrapper != nil {
		n.Shape.Wraps = true
		n.Shape.ValueName = conversion.wrapper.ValueName
	}
	if conversion.Kind != 0 {
		n.Shape.Kind = conversion.Kind
	}
	c.converted = append(c.converted, n)
	return n, nil
}

// storedNode compiles the type that t is converted to, which may be t itself.
func (c *compiler) storedNode(t reflect.Type, conversion *Conversion, path string, within []reflect.Type) (*Node, error) {
	if conversion.Stored == t {
		return c.unconvertedNode(t, kindOf(t), path, within)
	}
	return c.node(conversion.Stored, path, append(within, t))
}

// keepTimes has times compiled as they are, whatever the application converts them to,
// until restore is called.
func (c *compiler) keepTimes() (restore func()) {
	all := c.Conversions
	c.Conversions = maps.Clone(all)
	delete(c.Conversions, timeType)
	return func() { c.Conversions = all }
}

// finishConversions runs once every struct is whole, which one that contains
// itself is not when a conversion to it is compiled.
func (c *compiler) finishConversions() error {
	for _, n := range c.converted {
		n.Shape.Fields = n.stored.Shape.Fields
	}
	for _, n := range c.converted {
		if n.stored.alwaysHolds(n.conversion, map[*Node]bool{}) {
			return errs.New(errs.ErrInvalid, "a %s is stored as a %s, which holds another without end: put a pointer between them",
				n.Shape.Go, n.conversion.Stored)
		}
	}
	for _, n := range c.converted {
		n.setZero()
	}
	return nil
}

// alwaysHolds reports whether every value of n has one in it that goes through the conversion.
func (n *Node) alwaysHolds(conversion *Conversion, seen map[*Node]bool) bool {
	if seen[n] {
		return false
	}
	seen[n] = true
	switch {
	case n.kind == converted:
		return n.conversion == conversion || n.stored.alwaysHolds(conversion, seen)
	case n.kind == shape.List && n.Shape.Len > 0:
		return n.elem.alwaysHolds(conversion, seen)
	}
	return slices.ContainsFunc(n.Fields, func(f *Field) bool { return f.Node.alwaysHolds(conversion, seen) })
}

// setZero records what the type's zero value is converted to, unless that is the stored
// type's own zero. A record that lacks the field reads as the zero value, so conditions
// and indexes must see the same.
func (n *Node) setZero() {
	zero, err := n.Append(nil, mem.New(n.Shape.Go))
	if err != nil {
		return
	}
	actual, _ := doc.Normalize(nil, n.Shape, zero) // both were made from this shape
	usual, _ := doc.Normalize(nil, n.Shape, doc.Zero(n.Shape))
	if !bytes.Equal(actual, usual) {
		n.Shape.Zero = slices.Clip(zero)
	}
}

// mapKey compiles the keys of the map t. A built-in conversion to something that cannot
// be a key is passed over, in favour of the type's own marshalling methods.
func (c *compiler) mapKey(t reflect.Type, path string, within []reflect.Type) (*Node, error) {
	defer c.against(c.storedMapKey())()
	key := t.Key()
	conversion := c.conversionFor(key)
	if conversion == nil || conversion.custom || canBeMapKey(kindOf(conversion.Stored)) {
		return c.node(key, path, within)
	}
	return c.unconvertedNode(key, kindOf(key), path, within)
}

// keyKind returns the kind that a map's keys of type t are stored as.
func (c *compiler) keyKind(t reflect.Type) shape.Kind {
	conversion := c.conversionFor(t)
	if conversion == nil {
		return kindOf(t)
	}
	if kind := kindOf(conversion.Stored); conversion.custom || canBeMapKey(kind) {
		return kind
	}
	return kindOf(t)
}

// toStored returns the address of a new value of the stored type, for the value at p.
func (n *Node) toStored(p mem.Pointer) (mem.Pointer, error) {
	stored := reflect.New(n.conversion.Stored)
	if err := n.conversion.To(stored.Elem(), mem.Value(n.Shape.Go, p)); err != nil {
		return nil, errs.New(errs.ErrInvalid, "converting a %s: %w", n.Shape.Go, errs.Private(err))
	}
	return stored.UnsafePointer(), nil
}

// fromStored is the reverse of toStored. It sets the zero value at p.
func (n *Node) fromStored(p, stored mem.Pointer) error {
	if err := n.conversion.From(mem.Value(n.Shape.Go, p), mem.Value(n.conversion.Stored, stored)); err != nil {
		return errs.New(errs.ErrSchema, "converting to a %s: %w", n.Shape.Go, errs.Private(err))
	}
	return nil
}

func (e encoder) converted(dst []byte, n *Node, p mem.Pointer) ([]byte, error) {
	stored, err := n.toStored(p)
	if err != nil {
		return nil, err
	}
	if n.conversion.variants {
		return e.variant(dst, n.stored.elem, *mem.As[mem.Pointer](stored))
	}
	return e.value(dst, n.stored, stored)
}

func (d *Decoder) converted(n *Node, p mem.Pointer, b []byte) ([]byte, error) {
	stored := mem.New(n.conversion.Stored)
	rest, err := d.value(n.stored, stored, b)
	if err != nil {
		return nil, err
	}
	if err := n.fromStored(p, stored); err != nil {
		return nil, err
	}
	if n.conversion.variants && *mem.As[mem.Pointer](stored) != nil && mem.Value(n.Shape.Go, p).IsNil() {
		return nil, unknownVariant(n.Shape.Go, b)
	}
	return rest, nil
}
