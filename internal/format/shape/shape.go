// Package shape describes stored values without their Go types. The catalog
// keeps one Type for each entity.
package shape

import (
	"fmt"
	"reflect"
	"slices"
)

// Kind is a family of stored values.
type Kind uint8

// The kinds. Binary, Text and JSON are types that marshal themselves. Any is
// an interface holding JSON-like values. Opaque is a field that only a plugin
// codec understands.
//
// Code compares kinds by their order: the numbers end at Float64, and the scalars
// come before Pointer. The catalog stores their names, not their numbers.
const (
	Bool Kind = iota + 1
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Float32
	Float64
	String
	Bytes
	Time
	Decimal
	Decimal19
	BigInt
	Rational
	BigFloat
	Addr
	Date
	DateTime
	TimeOfDay
	Binary
	Text
	JSON
	Pointer
	List
	Map
	Struct
	Any
	Opaque
)

var kindNames = []string{
	"", "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float32", "float64",
	"string", "bytes", "time", "decimal", "decimal19", "bigint", "rational", "bigfloat",
	"addr", "date", "datetime", "timeofday",
	"binary", "text", "json", "pointer", "list", "map", "struct", "any", "opaque",
}

func (k Kind) String() string { return kindNames[k] }

// Signed reports whether k is a signed integer.
func (k Kind) Signed() bool { return k >= Int8 && k <= Int64 }

// Unsigned reports whether k is an unsigned integer.
func (k Kind) Unsigned() bool { return k >= Uint8 && k <= Uint64 }

// Integer reports whether k is an integer.
func (k Kind) Integer() bool { return k >= Int8 && k <= Uint64 }

// Float reports whether k is a floating-point number.
func (k Kind) Float() bool { return k == Float32 || k == Float64 }

// Exact reports whether k is a decimal or one of math/big's numbers, which are stored as
// the text of package number. A Decimal19 has at most 19 digits after the point.
func (k Kind) Exact() bool { return k >= Decimal && k <= BigFloat }

// Formatted reports whether k is an IP address, or a date or time with no zone. Those
// are stored as text, which doc.Canonical checks.
func (k Kind) Formatted() bool { return k >= Addr && k <= TimeOfDay }

// Marshals reports whether k is a type that supplies its own stored form.
func (k Kind) Marshals() bool { return k >= Binary && k <= JSON }

// Range returns the least and the greatest value of an integer kind.
func (k Kind) Range() (least int64, greatest uint64) {
	if k.Signed() {
		bits := 8 << (k - Int8)
		return -1 << (bits - 1), 1<<(bits-1) - 1
	}
	return 0, 1<<(8<<(k-Uint8)) - 1
}

// Holds reports whether every number of the other kind is one of kind k.
func (k Kind) Holds(other Kind) bool {
	if !k.Integer() || !other.Integer() {
		return k == other || k == Float64 && other == Float32 || k == Decimal && other == Decimal19
	}
	least, greatest := k.Range()
	otherLeast, otherGreatest := other.Range()
	return least <= otherLeast && greatest >= otherGreatest
}

// Type is the type of a stored value. Types may form cycles, through structs.
type Type struct {
	Kind   Kind
	Len    int      // of a Bytes or List that is an array; otherwise 0
	Elem   *Type    // of a Pointer, List or Map
	Key    *Type    // of a Map
	Fields []*Field // of a Struct
	// Was lists the narrower kinds that a number had before it was widened. Older
	// programs may still declare those.
	Was []Kind
	// WasPlain is set on a field's Pointer if the field was once the Elem itself. A
	// record that lacks the field then has the zero of Elem, not nil: see doc.Completer.
	WasPlain bool
	// Zero is the zero value in msgpack, where Kind does not determine it: for a
	// type that marshals itself or is converted, and for protobuf bytes, which are
	// empty when unset.
	Zero []byte
	// Wire is the protobuf type, such as "sint32", of a value in a message.
	Wire string
	// Converted says that the values are stored by a conversion, which tells them from those in an old form.
	Converted bool

	// Go is the program's type. Encode, which is set on a struct and on a type
	// that marshals itself, appends a value of that type in msgpack. The catalog
	// keeps neither.
	Go     reflect.Type
	Encode func(dst []byte, v reflect.Value) ([]byte, error)
	// Stored is set if Go is converted to another Go type to be stored, and is that
	// type. The catalog does not keep it.
	Stored *Type
	// Wraps says that Go is a wrapper such as sql.NullString, and ValueName is the name of its
	// field that holds the value, if one does. The catalog keeps neither.
	Wraps     bool
	ValueName string
	// Old is set if the values are in an old form. The catalog does not keep it.
	Old *OldForm
}

// Field is a stored field of a struct.
type Field struct {
	Name string
	Type *Type
	// Number is the field's number in a protobuf message.
	Number int32
	// Oneof names the protobuf oneof that the field is in, if any. At most one
	// field of a oneof is set.
	Oneof string

	// GoName is what the program calls the field. The catalog does not keep it,
	// and gives Name in its place.
	GoName string
	// Embedded says that Go promotes the fields of this one.
	Embedded bool
	// ThroughPointer says that Go promotes this field through an embedded pointer.
	ThroughPointer bool
}

// Excludes reports whether two fields of a struct are in the same oneof.
func (f *Field) Excludes(other *Field) bool { return f.Oneof != "" && f.Oneof == other.Oneof }

// Unknown is the name of the Bytes field that every message has. It holds, in
// the wire format, the extensions and the fields that the catalog lacks.
const Unknown = "$unknown"

// Field returns the field with a stored name, or nil.
func (t *Type) Field(name string) *Field {
	if i := slices.IndexFunc(t.Fields, func(f *Field) bool { return f.Name == name }); i >= 0 {
		return t.Fields[i]
	}
	return nil
}

// Target returns t without the pointers around it.
func (t *Type) Target() *Type {
	for t.Kind == Pointer {
		t = t.Elem
	}
	return t
}

// Element returns t without the pointers and lists around it.
func (t *Type) Element() *Type {
	for t.Kind == Pointer || t.Kind == List {
		t = t.Elem
	}
	return t
}

// Innermost returns t without the pointers, lists and maps around it.
func (t *Type) Innermost() *Type {
	for t.Elem != nil {
		t = t.Elem
	}
	return t
}

// Nullable reports whether a value of t can be nil.
func (t *Type) Nullable() bool {
	switch t.Kind {
	case Bytes, List:
		return t.Len == 0 && (t.Zero == nil || t.Wire == "") // protobuf bytes are empty instead
	case Pointer, Map, Any, Binary, Text, JSON:
		return true
	}
	return false
}

// Width returns how many tuple elements a value of t becomes, or 0 if such
// values cannot be compared. A struct compares by its fields, in order, if none
// of them is a pointer.
func (t *Type) Width() int {
	t = t.Target()
	if t.Kind < Pointer {
		return 1
	}
	width := 0
	for _, f := range t.Fields {
		if f.Type.Kind == Pointer {
			return 0
		}
		inner := f.Type.Width()
		if inner == 0 {
			return 0
		}
		width += inner
	}
	return width
}

// Ordered reports whether values of t have an order, and not only equality.
func (t *Type) Ordered() bool {
	t = t.Target()
	if t.Width() == 0 || t.Kind.Marshals() {
		return false
	}
	for _, f := range t.Fields {
		if !f.Type.Ordered() {
			return false
		}
	}
	return true
}

// Leaves calls visit for each scalar that a value of t is compared by, in order.
// It passes names extended by the stored names that lead to that scalar. The Width
// of t must not be 0.
func (t *Type) Leaves(names []string, visit func(names []string, leaf *Type)) {
	t = t.Target()
	if t.Kind != Struct {
		visit(names, t)
	}
	for _, f := range t.Fields {
		f.Type.Leaves(append(slices.Clip(names), f.Name), visit)
	}
}

// String renders t much as Go would, without the fields of structs.
func (t *Type) String() string {
	switch {
	case t.Kind == Pointer:
		return "*" + t.Elem.String()
	case t.Kind == Map:
		return fmt.Sprintf("map[%s]%s", t.Key, t.Elem)
	case t.Kind == List && t.Len > 0:
		return fmt.Sprintf("[%d]%s", t.Len, t.Elem)
	case t.Kind == List:
		return "[]" + t.Elem.String()
	case t.Kind == Bytes && t.Len > 0:
		return fmt.Sprintf("[%d]byte", t.Len)
	}
	return t.Kind.String()
}
