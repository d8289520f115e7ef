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
	"github.com/kvmap/kvmap/internal/gotype/method"
	"github.com/kvmap/kvmap/internal/mem"
)

// Options adjust Compile.
type Options struct {
	// Tags adds to the tags of fields, by their dotted Go names. "_" is the
	// blank field.
	Tags map[string]string
	// Entity stores the outermost struct by its fields, even if it marshals itself.
	Entity bool
	// Lenient makes a field that cannot be stored shape.Opaque instead of refusing
	// it. A plugin codec may have its own way to store it.
	Lenient bool
	// Conversions has the application's own, by the type that they convert.
	Conversions Conversions
	// Stored is the catalog's type, and StoredKey returns that of an entity's key, or nil.
	// Either may be nil. A value that they have in an old form keeps it: see oldform.go.
	Stored    *shape.Type
	StoredKey func(entity string) *shape.Type

	// allOldForms applies no conversion at all.
	allOldForms bool
}

// Compile returns the plan for t.
func Compile(t reflect.Type, opts Options) (*Node, error) {
	c := newCompiler(opts)
	n, err := c.node(t, "", nil)
	if err != nil {
		return nil, err
	}
	if err := c.finishConversions(); err != nil {
		return nil, err
	}
	if len(c.Tags) > 0 {
		return nil, unusedTag(n, slices.Min(slices.Collect(maps.Keys(c.Tags))))
	}
	return n, nil
}

// unusedTag returns the error for an entry of Options.Tags that matched no field.
func unusedTag(n *Node, path string) error {
	names, _, err := n.Shape.Lookup(path)
	if err != nil {
		return err
	}
	return errs.InField(path, errs.New(errs.ErrInvalid,
		"it lies in an embedded struct that has a tag of its own: call it %s", n.Shape.GoPath(names)))
}

// compiler is the state of one call of Compile.
type compiler struct {
	// Options is a copy, whose Tags loses each entry as it is used, and whose Stored
	// is that of the value being compiled.
	Options
	// structs has the node of each struct met so far, which lets a type contain itself.
	structs map[placed]*Node
	// oldForms has the answers of storedInOldForm.
	oldForms map[placed]bool
	// converted has the nodes with a conversion, each after those that it is stored as.
	converted []*Node
}

func newCompiler(opts Options) *compiler {
	opts.Tags = maps.Clone(opts.Tags)
	return &compiler{Options: opts, structs: map[placed]*Node{}, oldForms: map[placed]bool{}}
}

var (
	timeType    = reflect.TypeFor[time.Time]()
	byteType    = reflect.TypeFor[byte]()
	scalarKinds = map[reflect.Kind]shape.Kind{
		reflect.Bool:    shape.Bool,
		reflect.String:  shape.String,
		reflect.Float32: shape.Float32,
		reflect.Float64: shape.Float64,
		reflect.Int:     shape.Int64,
		reflect.Int8:    shape.Int8,
		reflect.Int16:   shape.Int16,
		reflect.Int32:   shape.Int32,
		reflect.Int64:   shape.Int64,
		reflect.Uint:    shape.Uint64,
		reflect.Uint8:   shape.Uint8,
		reflect.Uint16:  shape.Uint16,
		reflect.Uint32:  shape.Uint32,
		reflect.Uint64:  shape.Uint64,
	}
	containerKinds = map[reflect.Kind]shape.Kind{
		reflect.Pointer: shape.Pointer,
		reflect.Slice:   shape.List,
		reflect.Array:   shape.List,
		reflect.Map:     shape.Map,
		reflect.Struct:  shape.Struct,
	}
)

// kindOf returns how t is stored, or 0 if it cannot be. The order of the cases is part
// of the format: a number, string or byte array is stored as such even if it has
// marshalling methods, and a byte slice is not.
func kindOf(t reflect.Type) shape.Kind {
	k := t.Kind()
	switch {
	case scalarKinds[k] != 0:
		return scalarKinds[k]
	case k == reflect.Struct && t.ConvertibleTo(timeType):
		return shape.Time
	case k == reflect.Interface && t.NumMethod() == 0:
		return shape.Any
	case k == reflect.Array && t.Len() == 0:
		return 0
	case k == reflect.Array && t.Elem() == byteType:
		return shape.Bytes
	case marshalerKind(t) != 0:
		return marshalerKind(t)
	case k == reflect.Slice && t.Elem() == byteType:
		return shape.Bytes
	}
	return containerKinds[k]
}

// node compiles the type t. Path is the dotted Go names that lead to it, with a final
// dot, or empty for the outermost type. Within lists the pointers, lists and maps
// between t and the nearest struct around it.
func (c *compiler) node(t reflect.Type, path string, within []reflect.Type) (*Node, error) {
	kind := kindOf(t)
	if c.Entity && path == "" {
		kind = shape.Struct
	} else if conversion := c.conversionFor(t); conversion != nil && !slices.Contains(within, t) {
		if c.storedInOldForm(t) {
			if conversion.newFieldsOnly {
				return c.keptNode(t, path, within)
			}
			return c.oldFormNode(t, path, within)
		}
		return c.convertedNode(t, conversion, path, within)
	}
	return c.unconvertedNode(t, kind, path, within)
}

// unconvertedNode is node for a type that is stored as it is, as the given kind.
func (c *compiler) unconvertedNode(t reflect.Type, kind shape.Kind, path string, within []reflect.Type) (n *Node, err error) {
	if why := c.whyUnstorable(t, kind, within); why != "" {
		return c.refuse(t, why)
	}
	if kind == shape.Struct {
		return c.structNode(t, path)
	}
	n = newNode(t, kind)
	switch kind {
	case shape.Binary, shape.Text, shape.JSON:
		n.equality = method.EqualityOf(t)
		n.Shape.Zero = n.marshalZero()
	case shape.Map:
		if n.key, err = c.mapKey(t, path, within); err != nil {
			return nil, err
		}
		n.Shape.Key = n.key.Shape
	}
	if kind == shape.Pointer || kind == shape.List || kind == shape.Map {
		defer c.against(c.storedElem())()
		if n.elem, err = c.node(t.Elem(), path, append(within, t)); err != nil {
			return nil, err
		}
		n.Shape.Elem = n.elem.Shape
	}
	return n, nil
}

func newNode(t reflect.Type, kind shape.Kind) *Node {
	n := &Node{Shape: &shape.Type{Kind: kind, Go: t}, kind: kind, size: t.Size(), pointerFree: kind <= shape.Float64}
	if t.Kind() == reflect.Array && !kind.Marshals() {
		n.Shape.Len = t.Len()
	}
	n.Shape.Encode = func(dst []byte, v reflect.Value) ([]byte, error) {
		p := mem.New(t)
		mem.Value(t, p).Set(v)
		return n.appendComparable(dst, p)
	}
	return n
}

// whyUnstorable says why a value of t would not be read back as it was written. It
// returns "" if it would.
func (c *compiler) whyUnstorable(t reflect.Type, kind shape.Kind, within []reflect.Type) string {
	switch {
	case kind == 0:
		return "values of this kind have no stored form"
	case slices.Contains(within, t):
		return "it contains itself, and not by way of a struct"
	case kind == shape.Map && !canBeMapKey(c.keyKind(t.Key())):
		return "a map's keys must be strings, integers, booleans or byte arrays, or marshal themselves as text or binary"
	case kind != shape.Struct:
		return ""
	case deferred.Holder(t) != nil:
		return "a lazy field needs a join or backref tag"
	case message.Is(t):
		return "a protobuf message is an entity of its own, and cannot be a field"
	case onlyUnexported(t):
		return "it has only unexported fields, and no pair of marshalling methods"
	}
	return ""
}

func canBeMapKey(k shape.Kind) bool {
	return k.Integer() || slices.Contains([]shape.Kind{shape.Bool, shape.String, shape.Bytes, shape.Text, shape.Binary}, k)
}

// onlyUnexported reports whether a struct has state, and none that is exported.
func onlyUnexported(t reflect.Type) bool {
	fields := reflect.VisibleFields(t)
	return !slices.ContainsFunc(fields, reflect.StructField.IsExported) &&
		slices.ContainsFunc(fields, func(f reflect.StructField) bool { return f.Name != "_" && f.Type.Size() > 0 })
}

// refuse returns the error for a type that cannot be stored or, if lenient, an opaque node.
func (c *compiler) refuse(t reflect.Type, why string) (*Node, error) {
	if c.Lenient {
		return newNode(t, shape.Opaque), nil
	}
	option := "mapper.Convert"
	if t.Kind() == reflect.Interface {
		option = "mapper.Variants"
	}
	return nil, errs.New(errs.ErrInvalid, `cannot store a %s: %s; use %s, change the type, or tag the field kv:"-"`, t, why, option)
}

// structNode compiles a struct. All uses of a struct type share one node, except a use
// to which Options.Tags adds tags, since those apply at that path alone.
func (c *compiler) structNode(t reflect.Type, path string) (*Node, error) {
	shareable := !c.addsTagsUnder(path)
	if n := c.structs[placed{t, c.Stored}]; n != nil && shareable {
		return n, nil
	}
	n := newNode(t, shape.Struct)
	if shareable || path == "" {
		c.structs[placed{t, c.Stored}] = n
	}
	n.byName = map[string]int{}
	if err := c.addFields(n, path, embedding{types: []reflect.Type{t}}); err != nil {
		return nil, err
	}
	if equality := method.EqualityOf(t); path != "" && equality.Exists() && n.losesUnexported() {
		n.equality = equality
	}
	return n, nil
}

func (c *compiler) addsTagsUnder(path string) bool {
	for tagged := range c.Tags {
		if strings.HasPrefix(tagged, path) {
			return true
		}
	}
	return false
}
