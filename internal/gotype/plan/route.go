package plan

import (
	"reflect"
	"slices"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/mem"
)

// Route leads from a Go struct to a field, through the structs between them. It is
// to a value in memory what doc.Path is to a document.
type Route []*Field

// Route returns the route of stored names that Shape.Lookup gave.
func (n *Node) Route(names []string) Route {
	route := make(Route, len(names))
	for i, name := range names {
		n = n.Element()
		route[i] = n.Fields[n.byName[name]]
		n = route[i].Node
	}
	return route
}

// Last returns the field at the end of the route.
func (r Route) Last() *Field { return r[len(r)-1] }

// ThroughList reports whether the route goes through a list before its end. It then leads
// to any number of fields, so In, Create, Append and Set must not be used.
func (r Route) ThroughList() bool {
	return slices.ContainsFunc(r[:len(r)-1], func(f *Field) bool { return f.Node.Shape.Target().Kind == shape.List })
}

// ThroughConversion reports whether the route goes into a converted value before its end.
// The field is then nowhere in memory, so only Last may be used.
func (r Route) ThroughConversion() bool {
	return slices.ContainsFunc(r[:len(r)-1], func(f *Field) bool { return f.Node.Converts() })
}

// ThroughEmbeddedPointer reports whether the last field is promoted through a pointer.
func (r Route) ThroughEmbeddedPointer() bool { return r.Last().via != nil }

// In returns the address of the field, or nil if a pointer on the way is nil.
func (r Route) In(p mem.Pointer) mem.Pointer {
	for i, f := range r {
		p = f.address(p)
		if i == len(r)-1 {
			break
		}
		for n := f.Node; p != nil && n.kind == shape.Pointer; n = n.elem {
			p = *mem.As[mem.Pointer](p)
		}
		if p == nil {
			return nil
		}
	}
	return p
}

// Create is like In, and allocates the structs on the way that are missing.
func (r Route) Create(p mem.Pointer) mem.Pointer {
	for i, f := range r {
		p = f.addressOrCreate(p)
		if i == len(r)-1 {
			break
		}
		for n := f.Node; n.kind == shape.Pointer; n = n.elem {
			p = targetOrNew(p, n.elem.Shape.Go)
		}
	}
	return p
}

// Structs appends the address of each struct at the end of the route, through
// pointers and lists. An empty route leads to p itself.
func (r Route) Structs(dst []mem.Pointer, p mem.Pointer) []mem.Pointer {
	if len(r) == 0 {
		return append(dst, p)
	}
	return r[1:].structsIn(dst, r[0].Node, r[0].address(p))
}

// structsIn calls Structs for each struct in the value at p, whose node is n.
func (r Route) structsIn(dst []mem.Pointer, n *Node, p mem.Pointer) []mem.Pointer {
	switch {
	case p == nil:
		return dst
	case n.kind == shape.Pointer:
		return r.structsIn(dst, n.elem, *mem.As[mem.Pointer](p))
	case n.kind == shape.Struct:
		return r.Structs(dst, p)
	}
	first, count := n.elements(p)
	for i := range count {
		dst = r.structsIn(dst, n.elem, n.elem.at(first, i))
	}
	return dst
}

// Append appends the field's value in msgpack, or its zero if a pointer on the
// way is nil.
func (r Route) Append(dst []byte, p mem.Pointer) ([]byte, error) {
	n := r.Last().Node
	p = r.In(p)
	if p == nil {
		return append(dst, doc.Zero(n.Shape)...), nil
	}
	return n.Append(dst, p)
}

// Set gives the field a value in msgpack. On an error it is left as it was.
func (r Route) Set(p mem.Pointer, value []byte) error {
	n := r.Last().Node
	fresh, err := n.decodeNew(value)
	if err != nil {
		return err
	}
	mem.Value(n.Shape.Go, r.Create(p)).Set(fresh)
	return nil
}

// decodeNew decodes msgpack into a new value of n's type.
func (n *Node) decodeNew(value []byte) (reflect.Value, error) {
	p := mem.New(n.Shape.Go)
	if err := new(Decoder).Decode(n, p, value); err != nil {
		return reflect.Value{}, err
	}
	return mem.Value(n.Shape.Go, p), nil
}
