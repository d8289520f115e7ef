// Package plan encodes Go values as documents, and decodes them again.
//
// Reflection over a type happens once, in Compile. It yields the type's plan: a
// graph of nodes that have the kind, size and offset of each value. The encoder and
// the decoder walk that graph with a mem.Pointer to the value, so every method that
// takes a node and a pointer requires the pointer to be to the node's Go type.
package plan

import (
	"cmp"
	"reflect"
	"sync"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/method"
	"github.com/kvmap/kvmap/internal/gotype/tag"
	"github.com/kvmap/kvmap/internal/mem"
)

// Node is the plan for one Go type. It does not change after Compile.
type Node struct {
	Shape *shape.Type
	// Fields are a struct's stored fields. Unstored are its relations, and the
	// fields that are tagged "-".
	Fields, Unstored []*Field
	// Entity is the tag on a struct's blank field.
	Entity tag.Entity

	kind        shape.Kind // Shape.Kind, copied to save the inner loops a load
	size        uintptr
	pointerFree bool           // a bool or a number, which can live in the decoder's arena
	elem, key   *Node          // as in shape.Type
	byName      map[string]int // the index in Fields of each stored name
	// A converted node has these, and no elem or Fields of its own.
	conversion *Conversion
	stored     *Node
	// kept says that the type's conversion is passed over: see keptNode.
	kept bool
	// equality is set where a value is read back before it is written, and compared.
	equality method.Equality
	// zeroVaries says that the type marshals its zero value differently each time.
	zeroVaries bool
}

// Field is a field of a struct, or one promoted into it.
type Field struct {
	GoName string
	Tag    tag.Field
	Type   reflect.Type
	// Node is nil for an unstored field.
	Node *Node

	name         string
	encodedName  []byte
	expectedName doc.FieldName
	// via lists the embedded pointers between the struct and a promoted field. Offset
	// counts from the target of the last one, or else from the struct.
	via    []embeddedPointer
	offset uintptr
}

// embeddedPointer is a pointer to a struct whose fields are promoted.
type embeddedPointer struct {
	offset uintptr
	target reflect.Type
}

// Name returns the stored name.
func (f *Field) Name() string { return f.name }

// address returns the field's address in the struct at p, or nil if an embedded
// pointer on the way is nil.
func (f *Field) address(p mem.Pointer) mem.Pointer {
	for _, embedded := range f.via {
		p = *mem.As[mem.Pointer](mem.Add(p, embedded.offset))
		if p == nil {
			return nil
		}
	}
	return mem.Add(p, f.offset)
}

// addressOrCreate is like address, but allocates the embedded structs that are missing.
func (f *Field) addressOrCreate(p mem.Pointer) mem.Pointer {
	for _, embedded := range f.via {
		p = targetOrNew(mem.Add(p, embedded.offset), embedded.target)
	}
	return mem.Add(p, f.offset)
}

// targetOrNew returns the pointer stored at p, after pointing it at a new value if it is nil.
func targetOrNew(p mem.Pointer, to reflect.Type) mem.Pointer {
	target := mem.As[mem.Pointer](p)
	if *target == nil {
		*target = mem.New(to)
	}
	return *target
}

// Element returns the node inside n's pointers, lists, maps and conversions.
func (n *Node) Element() *Node {
	for n.elem != nil || n.stored != nil {
		n = cmp.Or(n.elem, n.stored)
	}
	return n
}

// Converts reports whether a conversion lies between n and its Element, whose
// values are then nowhere in memory.
func (n *Node) Converts() bool {
	for n.elem != nil {
		n = n.elem
	}
	return n.kind == converted
}

// elements returns the first element and the length of the list at p.
func (n *Node) elements(p mem.Pointer) (first mem.Pointer, count int) {
	if n.Shape.Len > 0 {
		return p, n.Shape.Len
	}
	s := mem.As[mem.Slice](p)
	return s.Data, s.Len
}

// at returns the address of element i of a list of n's type that begins at first.
func (n *Node) at(first mem.Pointer, i int) mem.Pointer { return mem.Add(first, uintptr(i)*n.size) }

var compiled sync.Map // of reflect.Type to *Node

// For returns the plan for t with the default options. It caches the result.
func For(t reflect.Type) (*Node, error) {
	if n, ok := compiled.Load(t); ok {
		return n.(*Node), nil
	}
	n, err := Compile(t, Options{})
	if err != nil {
		return nil, err
	}
	compiled.Store(t, n)
	return n, nil
}

// Lossy reports whether AppendLenient can leave out a part of a value.
func (n *Node) Lossy() bool {
	return n.reaches(map[*Node]bool{}, func(n *Node) bool { return n.kind == shape.Any || n.kind == shape.Opaque })
}

// RunsUserCode reports whether decoding with n can run the application's code.
func (n *Node) RunsUserCode() bool {
	return n.reaches(map[*Node]bool{}, func(n *Node) bool { return n.kind.Marshals() || n.kind == converted && n.conversion.custom })
}

// reaches reports whether match holds for n or a node inside it. It stops at the first that does.
func (n *Node) reaches(seen map[*Node]bool, match func(*Node) bool) bool {
	if n == nil || seen[n] {
		return false
	}
	seen[n] = true
	for _, f := range n.Fields {
		if f.Node.reaches(seen, match) {
			return true
		}
	}
	return match(n) || n.key.reaches(seen, match) || n.elem.reaches(seen, match) || n.stored.reaches(seen, match)
}
