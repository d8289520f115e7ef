package plan

import (
	"reflect"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/mem"
)

// Stripper makes copies of a type's values with the unstored fields zeroed, at
// every depth. A copy shares the parts that have no such field.
type Stripper struct {
	root  *Node
	needs map[*Node]bool
}

// NewStripper returns the Stripper for n.
func NewStripper(n *Node) *Stripper {
	s := &Stripper{root: n, needs: map[*Node]bool{}}
	n.reaches(map[*Node]bool{}, func(n *Node) bool {
		s.needs[n] = n.reaches(map[*Node]bool{}, func(n *Node) bool { return len(n.Unstored) > 0 })
		return false
	})
	return s
}

// Copy returns a stripped copy of the value at p.
func (s *Stripper) Copy(p mem.Pointer) (mem.Pointer, error) {
	p = clone(s.root.Shape.Go, p)
	return p, s.strip(s.root, p, 0)
}

func clone(t reflect.Type, p mem.Pointer) mem.Pointer {
	fresh := mem.New(t)
	mem.Value(t, fresh).Set(mem.Value(t, p))
	return fresh
}

// strip changes the value at p, which is a copy, and nothing that it points to.
func (s *Stripper) strip(n *Node, p mem.Pointer, depth int) (err error) {
	switch {
	case !s.needs[n] || n.Shape.Nullable() && *mem.As[mem.Pointer](p) == nil:
		return nil
	case depth > doc.MaxDepth:
		return doc.ErrTooDeep
	case n.kind == shape.Struct:
		return s.stripStruct(n, p, depth+1)
	case n.kind == shape.Pointer:
		target := mem.As[mem.Pointer](p)
		*target = clone(n.elem.Shape.Go, *target)
		return s.strip(n.elem, *target, depth)
	case n.kind == shape.Map:
		return s.stripMap(n, mem.Value(n.Shape.Go, p), depth+1)
	}
	if v := mem.Value(n.Shape.Go, p); n.Shape.Len == 0 {
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
	}
	first, count := n.elements(p)
	for i := 0; i < count && err == nil; i++ {
		err = s.strip(n.elem, n.elem.at(first, i), depth+1)
	}
	return err
}

func (s *Stripper) stripStruct(n *Node, p mem.Pointer, depth int) error {
	for _, f := range n.Unstored {
		if field := f.own(p); field != nil {
			mem.Value(f.Type, field).SetZero()
		}
	}
	for _, f := range n.Fields {
		if !s.needs[f.Node] || f.in(p) == nil {
			continue
		}
		if err := s.strip(f.Node, f.own(p), depth); err != nil {
			return err
		}
	}
	return nil
}

// own is like in, and replaces the embedded structs on the way with copies.
func (f *Field) own(p mem.Pointer) mem.Pointer {
	for _, h := range f.via {
		target := mem.As[mem.Pointer](mem.Add(p, h.offset))
		if *target == nil {
			return nil
		}
		*target = clone(h.to, *target)
		p = *target
	}
	return mem.Add(p, f.offset)
}

func (s *Stripper) stripMap(n *Node, m reflect.Value, depth int) error {
	fresh := reflect.MakeMapWithSize(m.Type(), m.Len())
	elem := reflect.New(n.elem.Shape.Go)
	for key, value := range m.Seq2() {
		elem.Elem().Set(value)
		if err := s.strip(n.elem, elem.UnsafePointer(), depth); err != nil {
			return err
		}
		fresh.SetMapIndex(key, elem.Elem())
	}
	m.Set(fresh)
	return nil
}
