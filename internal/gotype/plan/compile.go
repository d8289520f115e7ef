package plan

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/deferred"
	"github.com/kvmap/kvmap/internal/gotype/message"
	"github.com/kvmap/kvmap/internal/mem"
)

// Options adjust Compile.
type Options struct {
	// Tags adds to the tags of fields, by their dotted Go names. "_" is the
	// blank field.
	Tags map[string]string
	// Entity stores the outermost struct by its fields, whatever methods it has.
	Entity bool
	// Lenient makes a field opaque where it would be refused, for the sake of a
	// plugin codec.
	Lenient bool
}

// Compile returns the plan for t.
func Compile(t reflect.Type, opts Options) (*Node, error) {
	c := compiler{Options: opts, structs: map[reflect.Type]*Node{}}
	c.Tags = maps.Clone(opts.Tags)
	n, err := c.node(t, "", nil)
	if err != nil {
		return nil, err
	}
	if len(c.Tags) > 0 {
		return nil, unusedTag(n, slices.Min(slices.Collect(maps.Keys(c.Tags))))
	}
	return n, nil
}

// unusedTag says why no field took the tag added for a path.
func unusedTag(n *Node, path string) error {
	names, _, err := n.Shape.Lookup(path)
	if err != nil {
		return err
	}
	return errs.InField(path, errs.New(errs.ErrInvalid, "it lies in an embedded struct that has a tag of its own: call it %s", n.Shape.GoPath(names)))
}

type compiler struct {
	Options // Tags loses each entry as it is used
	structs map[reflect.Type]*Node
}

var (
	timeType  = reflect.TypeFor[time.Time]()
	byteType  = reflect.TypeFor[byte]()
	plainKind = map[reflect.Kind]shape.Kind{
		reflect.Bool: shape.Bool, reflect.String: shape.String, reflect.Float32: shape.Float32, reflect.Float64: shape.Float64,
		reflect.Int: shape.Int64, reflect.Int8: shape.Int8, reflect.Int16: shape.Int16, reflect.Int32: shape.Int32, reflect.Int64: shape.Int64,
		reflect.Uint: shape.Uint64, reflect.Uint8: shape.Uint8, reflect.Uint16: shape.Uint16, reflect.Uint32: shape.Uint32, reflect.Uint64: shape.Uint64,
	}
	containerKind = map[reflect.Kind]shape.Kind{
		reflect.Pointer: shape.Pointer, reflect.Slice: shape.List, reflect.Array: shape.List,
		reflect.Map: shape.Map, reflect.Struct: shape.Struct,
	}
)

// kindOf returns how t is stored, or 0 if it cannot be.
func kindOf(t reflect.Type) shape.Kind {
	k := t.Kind()
	switch {
	case plainKind[k] != 0:
		return plainKind[k]
	case k == reflect.Struct && t.ConvertibleTo(timeType):
		return shape.Time
	case k == reflect.Interface && t.NumMethod() == 0:
		return shape.Any
	case k == reflect.Array && t.Len() == 0:
		return 0
	case k == reflect.Array && t.Elem() == byteType:
		return shape.Bytes
	case ownForm(t) != 0:
		return ownForm(t)
	case k == reflect.Slice && t.Elem() == byteType:
		return shape.Bytes
	}
	return containerKind[k]
}

// node compiles the type found at a path, which is empty or ends in a dot.
// Within lists the types that hold it since the last struct.
func (c *compiler) node(t reflect.Type, path string, within []reflect.Type) (n *Node, err error) {
	kind := kindOf(t)
	if c.Entity && path == "" {
		kind = shape.Struct
	}
	if why := refusal(t, kind, within); why != "" {
		return c.refuse(t, why)
	}
	if kind == shape.Struct {
		return c.structNode(t, path)
	}
	n = newNode(t, kind)
	switch kind {
	case shape.Binary, shape.Text, shape.JSON:
		n.Shape.Zero = n.ownZero()
	case shape.Map:
		if n.key, err = c.node(t.Key(), path, within); err != nil {
			return nil, err
		}
		n.Shape.Key = n.key.Shape
		fallthrough
	case shape.Pointer, shape.List:
		if n.elem, err = c.node(t.Elem(), path, append(within, t)); err != nil {
			return nil, err
		}
		n.Shape.Elem = n.elem.Shape
	}
	return n, nil
}

func newNode(t reflect.Type, kind shape.Kind) *Node {
	n := &Node{Shape: &shape.Type{Kind: kind, Go: t}, kind: kind, size: t.Size(), flat: kind <= shape.Float64}
	if t.Kind() == reflect.Array && !kind.Marshals() {
		n.Shape.Len = t.Len()
	}
	n.Shape.Encode = func(dst []byte, v reflect.Value) ([]byte, error) {
		p := mem.New(t)
		mem.Value(t, p).Set(v)
		return n.Append(dst, p)
	}
	return n
}

// refusal says why a value of t would not come back as it was put, or "".
func refusal(t reflect.Type, kind shape.Kind, within []reflect.Type) string {
	switch {
	case kind == 0:
		return "values of this kind have no stored form"
	case slices.Contains(within, t):
		return "it contains itself, and not by way of a struct"
	case kind == shape.Map && !mapKey(kindOf(t.Key())):
		return "a map's keys must be strings, integers, booleans or byte arrays, or marshal themselves as text or binary"
	case kind != shape.Struct:
		return ""
	case deferred.Holder(t) != nil:
		return "a lazy field needs a join or backref tag"
	case message.Is(t):
		return "a protobuf message is an entity of its own, and cannot be a field"
	case onlyHidden(t):
		return "it has only unexported fields, and no pair of marshalling methods"
	}
	return ""
}

func mapKey(k shape.Kind) bool {
	return k.Integer() || slices.Contains([]shape.Kind{shape.Bool, shape.String, shape.Bytes, shape.Text, shape.Binary}, k)
}

// onlyHidden reports whether a struct has state, and none that is exported.
func onlyHidden(t reflect.Type) bool {
	fields := reflect.VisibleFields(t)
	return !slices.ContainsFunc(fields, reflect.StructField.IsExported) &&
		slices.ContainsFunc(fields, func(f reflect.StructField) bool { return f.Name != "_" && f.Type.Size() > 0 })
}

func (c *compiler) refuse(t reflect.Type, why string) (*Node, error) {
	if c.Lenient {
		return newNode(t, shape.Opaque), nil
	}
	return nil, errs.New(errs.ErrInvalid, `cannot store a %s: %s; change the type, or tag the field kv:"-"`, t, why)
}

// structNode shares one node among the uses of a struct type, except where
// added tags make a use differ.
func (c *compiler) structNode(t reflect.Type, path string) (*Node, error) {
	tailored := false
	for tagged := range c.Tags {
		tailored = tailored || strings.HasPrefix(tagged, path)
	}
	if n := c.structs[t]; n != nil && !tailored {
		return n, nil
	}
	n := newNode(t, shape.Struct)
	if !tailored || path == "" {
		c.structs[t] = n
	}
	return n, c.fields(n, path)
}
