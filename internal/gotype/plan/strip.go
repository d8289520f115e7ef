package plan

import (
	"reflect"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/mem"
)

// Stripper copies values with their unstored fields zeroed, at every depth. A plugin
// codec is given such a copy, since it knows nothing of kv tags. A copy shares with
// the original the parts that have no unstored field.
type Stripper struct {
	root *Node
	// hasUnstored says for each node whether it, or one inside it, has an unstored field.
	hasUnstored map[*Node]bool
}

// NewStripper returns the Stripper for n.
func NewStripper(n *Node) *Stripper {
	s := &Stripper{root: n, hasUnstored: map[*Node]bool{}}
	n.reaches(map[*Node]bool{}, func(n *Node) bool {
		s.hasUnstored[n] = n.reaches(map[*Node]bool{}, func(n *Node) bool { return len(n.Unstored) > 0 })
		return false // go on to every node
	})
	return s
}

// Copy returns a stripped copy of the value at p.
func (s *Stripper) Copy(p mem.Pointer) (mem.Pointer, error) {
	p = shallowCopy(s.root.Shape.Go, p)
	if err := s.strip(s.root, p, 0); err != nil {
		return nil, err
	}
	return p, nil
}

func shallowCopy(t reflect.Type, p mem.Pointer) mem.Pointer {
	fresh := mem.New(t)
	mem.Value(t, fresh).Set(mem.Value(t, p))
	return fresh
}

// strip zeroes the unstored fields in the value at p, which must be a copy. Whatever
// that points to is still the application's, and is copied before it is changed.
func (s *Stripper) strip(n *Node, p mem.Pointer, depth int) error {
	if !s.hasUnstored[n] {
		return nil
	}
	if n.kind == converted {
		return s.stripConverted(n, p, depth)
	}
	if n.Shape.Nullable() && *mem.As[mem.Pointer](p) == nil {
		return nil
	}
	if depth > doc.MaxDepth {
		return doc.ErrTooDeep
	}
	switch n.kind {
	case shape.Struct:
		return s.stripStruct(n, p, depth+1)
	case shape.Pointer:
		target := mem.As[mem.Pointer](p)
		*target = shallowCopy(n.elem.Shape.Go, *target)
		return s.strip(n.elem, *target, depth)
	case shape.Map:
		return s.stripMap(n, mem.Value(n.Shape.Go, p), depth+1)
	}
	return s.stripList(n, p, depth+1)
}

// stripConverted replaces the value at p with the one that its stripped stored value stands for.
func (s *Stripper) stripConverted(n *Node, p mem.Pointer, depth int) error {
	stored, err := n.toStored(p)
	if err != nil {
		return err
	}
	if err := s.strip(n.stored, stored, depth); err != nil {
		return err
	}
	mem.Value(n.Shape.Go, p).SetZero()
	return n.fromStored(p, stored)
}

func (s *Stripper) stripList(n *Node, p mem.Pointer, depth int) error {
	if n.Shape.Len == 0 { // a slice, whose elements are shared with the original
		v := mem.Value(n.Shape.Go, p)
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
	}
	first, count := n.elements(p)
	for i := range count {
		if err := s.strip(n.elem, n.elem.at(first, i), depth); err != nil {
			return err
		}
	}
	return nil
}

func (s *Stripper) stripStruct(n *Node, p mem.Pointer, depth int) error {
	for _, f := range n.Unstored {
		if field := f.addressInCopy(p); field != nil {
			mem.Value(f.Type, field).SetZero()
		}
	}
	for _, f := range n.Fields {
		if !s.hasUnstored[f.Node] || f.address(p) == nil {
			continue
		}
		if err := s.strip(f.Node, f.addressInCopy(p), depth); err != nil {
			return err
		}
	}
	return nil
}

// addressInCopy is like address, but first replaces the embedded structs on the way
// with copies, so that the caller may change the field.
func (f *Field) addressInCopy(p mem.Pointer) mem.Pointer {
	for _, embedded := range f.via {
		target := mem.As[mem.Pointer](mem.Add(p, embedded.offset))
		if *target == nil {
			return nil
		}
		*target = shallowCopy(embedded.target, *target)
		p = *target
	}
	return mem.Add(p, f.offset)
}

// stripMap replaces m with a new map of stripped elements.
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
