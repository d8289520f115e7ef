// Package plan moves Go values to and from documents. Reflection over a type
// happens once, in Compile, and yields a graph of nodes with field offsets.
package plan

import (
	"reflect"
	"sync"

	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/tag"
	"github.com/kvmap/kvmap/internal/mem"
)

// Node is the plan for one Go type.
type Node struct {
	Shape *shape.Type
	// Fields are a struct's stored fields, and Unstored its other exported ones.
	Fields, Unstored []*Field
	// Entity is the tag on a struct's blank field.
	Entity tag.Entity

	kind      shape.Kind
	size      uintptr
	flat      bool // holds no pointers
	elem, key *Node
	byName    map[string]int // places in Fields
}

// Field is a field of a struct, or one promoted into it.
type Field struct {
	GoName string
	Tag    tag.Field
	Type   reflect.Type
	// Node is nil for an unstored field.
	Node *Node

	name   string
	header []byte // name, encoded
	// word is the start of header, shifted up by the spare bits of a word.
	word   uint64
	spare  uint8
	via    []hop
	offset uintptr
}

// hop is an embedded pointer on the way to a promoted field.
type hop struct {
	offset uintptr
	to     reflect.Type
}

// Name returns the stored name.
func (f *Field) Name() string { return f.name }

// in returns the field's address in the struct at p, or nil if an embedded
// pointer on the way is nil.
func (f *Field) in(p mem.Pointer) mem.Pointer {
	for _, h := range f.via {
		p = *mem.As[mem.Pointer](mem.Add(p, h.offset))
		if p == nil {
			return nil
		}
	}
	return mem.Add(p, f.offset)
}

// create is like in, and allocates the embedded structs that are missing.
func (f *Field) create(p mem.Pointer) mem.Pointer {
	for _, h := range f.via {
		p = follow(mem.Add(p, h.offset), h.to)
	}
	return mem.Add(p, f.offset)
}

// follow returns the pointer at p, after giving it a target if it is nil.
func follow(p mem.Pointer, to reflect.Type) mem.Pointer {
	target := mem.As[mem.Pointer](p)
	if *target == nil {
		*target = mem.New(to)
	}
	return *target
}

// Element returns the node inside n's pointers, lists and maps.
func (n *Node) Element() *Node {
	for n.elem != nil {
		n = n.elem
	}
	return n
}

// elements returns the first element and the length of the list at p.
func (n *Node) elements(p mem.Pointer) (first mem.Pointer, count int) {
	if n.Shape.Len > 0 {
		return p, n.Shape.Len
	}
	s := mem.As[mem.Slice](p)
	return s.Data, s.Len
}

// at returns the address of the ith of the values of n that begin at first.
func (n *Node) at(first mem.Pointer, i int) mem.Pointer { return mem.Add(first, uintptr(i)*n.size) }

var compiled sync.Map // of reflect.Type to *Node

// For returns the plan for a type that stands on its own, with no added tags.
func For(t reflect.Type) (*Node, error) {
	if n, ok := compiled.Load(t); ok {
		return n.(*Node), nil
	}
	n, err := Compile(t, Options{})
	if err == nil {
		compiled.Store(t, n)
	}
	return n, err
}
