package doc

import (
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// An interface holds plain values and typed ones. A plain value is a nil, bool, int,
// float64, string, []any or map[string]any, which msgpack's own types tell apart. A typed
// value is the list of its Go type's name, as bin, and the value as a field of that type has it.
//
// No plain value is bin. So the two cannot be confused, and a program that knows only
// plain values refuses a typed one.

// MaxTypeDepth is the most slices and maps in the type of a typed value. Go never frees
// a type that reflection has made, so the number of names must have a bound.
const MaxTypeDepth = 8

// ErrTypeTooDeep is the error for passing MaxTypeDepth.
var ErrTypeTooDeep = errs.New(errs.ErrTooLarge, "a type in an interface has more than %d levels of slices and maps", MaxTypeDepth)

// The types of an interface, and of the plain containers in one.
var (
	AnyType     = leafType[any](shape.Any)
	AnyListType = sliceOf(AnyType)
	AnyMapType  = mapOf(AnyType)
)

const (
	slicePrefix = "[]"
	mapPrefix   = "map[string]"
)

var stringType = leafType[string](shape.String)

// leafTypes has, by name, the types in an interface that are made of no other.
var leafTypes = map[string]*shape.Type{
	"any":       AnyType,
	"bool":      leafType[bool](shape.Bool),
	"string":    stringType,
	"int":       leafType[int](shape.Int64),
	"int8":      leafType[int8](shape.Int8),
	"int16":     leafType[int16](shape.Int16),
	"int32":     leafType[int32](shape.Int32),
	"int64":     leafType[int64](shape.Int64),
	"uint":      leafType[uint](shape.Uint64),
	"uint8":     leafType[uint8](shape.Uint8),
	"uint16":    leafType[uint16](shape.Uint16),
	"uint32":    leafType[uint32](shape.Uint32),
	"uint64":    leafType[uint64](shape.Uint64),
	"uintptr":   leafType[uintptr](shape.Uint64),
	"float32":   leafType[float32](shape.Float32),
	"float64":   leafType[float64](shape.Float64),
	"time.Time": leafType[time.Time](shape.Time),
	"[]byte":    leafType[[]byte](shape.Bytes),
}

func leafType[T any](kind shape.Kind) *shape.Type {
	return &shape.Type{Kind: kind, Go: reflect.TypeFor[T]()}
}

func sliceOf(elem *shape.Type) *shape.Type {
	return &shape.Type{Kind: shape.List, Elem: elem, Go: reflect.SliceOf(elem.Go)}
}

func mapOf(elem *shape.Type) *shape.Type {
	return &shape.Type{Kind: shape.Map, Key: stringType, Elem: elem, Go: reflect.MapOf(stringType.Go, elem.Go)}
}

// HeldType is the type of a typed value.
type HeldType struct {
	*shape.Type
	// Name is as in Go, such as map[string][]int64.
	Name string
}

var heldTypes sync.Map // from a name to its *HeldType

// HeldTypeNamed returns the type with a name, or nil if an interface can hold none such.
func HeldTypeNamed(name string) *HeldType {
	if known, ok := heldTypes.Load(name); ok {
		return known.(*HeldType)
	}
	t := parseType(name, 0)
	if t == nil || t == AnyType {
		return nil
	}
	name = strings.Clone(name)
	held, _ := heldTypes.LoadOrStore(name, &HeldType{Type: t, Name: name})
	return held.(*HeldType)
}

func parseType(name string, depth int) *shape.Type {
	if leaf := leafTypes[name]; leaf != nil {
		return leaf
	}
	container := sliceOf
	inner, found := strings.CutPrefix(name, slicePrefix)
	if !found {
		container = mapOf
		inner, found = strings.CutPrefix(name, mapPrefix)
	}
	if !found || depth == MaxTypeDepth || inner == "uint8" && name[0] == '[' { // that is spelled []byte
		return nil
	}
	elem := parseType(inner, depth+1)
	if elem == nil {
		return nil
	}
	return container(elem)
}

// HeldTypeOf returns the type for a Go type. The error says why an interface cannot hold it.
func HeldTypeOf(goType reflect.Type) (*HeldType, error) {
	prefix := ""
	t := goType
	for range MaxTypeDepth + 1 {
		for name, leaf := range leafTypes {
			if leaf.Go == t {
				return HeldTypeNamed(prefix + name), nil
			}
		}
		switch {
		case t.Name() == "" && t.Kind() == reflect.Slice:
			prefix += slicePrefix
		case t.Name() == "" && t.Kind() == reflect.Map && t.Key() == stringType.Go:
			prefix += mapPrefix
		default:
			return nil, errs.New(errs.ErrInvalid, "this %s would not come back from an interface as it is: one can hold nil, "+
				"a bool or string, Go's own integers and floats, a time.Time, and slices and string-keyed maps of those", goType)
		}
		t = t.Elem()
	}
	return nil, ErrTypeTooDeep
}

// AppendHeader appends the start of a typed value. The value itself must follow.
func (t *HeldType) AppendHeader(dst []byte) []byte {
	dst = msgp.AppendArrayHeader(dst, 2)
	dst = msgp.AppendBytesHeader(dst, uint32(len(t.Name)))
	return append(dst, t.Name...)
}

// IsTyped reports whether what an interface holds at the start of b is a typed value.
func IsTyped(b []byte) bool {
	return len(b) > 1 && b[0] == fixarray|2 && msgp.NextType(b[1:]) == msgp.BinType
}

// ReadTyped reads the header of a typed value, and returns b from the value itself onwards.
func ReadTyped(b []byte) (t *HeldType, value []byte, err error) {
	name, value, err := msgp.ReadBytesZC(b[1:])
	if err != nil {
		return nil, nil, Malformed(err)
	}
	if t = HeldTypeNamed(string(name)); t == nil {
		return nil, nil, ErrUnknownHeldType
	}
	return t, value, nil
}

// ErrUnknownHeldType is the error for a stored name that HeldTypeNamed does not know.
var ErrUnknownHeldType = errs.New(errs.ErrSchema, "a stored interface holds a type that this program does not know")

// normalizeHeld is normalize for a list in an interface, which may be a typed value.
func normalizeHeld(dst, b []byte, depth int) ([]byte, error) {
	if !IsTyped(b) {
		return normalizeList(dst, AnyListType, b, depth)
	}
	t, value, err := ReadTyped(b)
	if err != nil {
		return nil, err
	}
	return normalize(t.AppendHeader(dst), t.Type, value, depth)
}
