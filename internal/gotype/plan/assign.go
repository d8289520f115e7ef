package plan

import (
	"bytes"

	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/mem"
)

// Assign gives the value at dst the stored form of the one at src. It replaces
// only the parts that differ, so that fields which are not stored stay, and the
// two values come to share no memory.
func (n *Node) Assign(dst, src mem.Pointer) error {
	want, err := n.AppendLenient(nil, src, true)
	if err != nil {
		return err
	}
	has, err := n.AppendLenient(nil, dst, true)
	if err != nil || bytes.Equal(has, want) {
		return err
	}
	switch n.kind {
	case shape.Struct:
		return n.assignFields(dst, src)
	case shape.Pointer:
		to := *mem.As[mem.Pointer](dst)
		from := *mem.As[mem.Pointer](src)
		if to != nil && from != nil && n.elem.kind == shape.Struct {
			return n.elem.Assign(to, from)
		}
	case shape.List:
		to, length := n.elements(dst)
		from, wanted := n.elements(src)
		if length > 0 && length == wanted && n.Element().kind == shape.Struct {
			return n.elem.assignElements(to, from, length)
		}
	}
	return n.replace(dst, want)
}

func (n *Node) assignFields(dst, src mem.Pointer) error {
	for _, f := range n.Fields {
		from := f.in(src)
		if from == nil {
			continue
		}
		if err := f.Node.Assign(f.create(dst), from); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) assignElements(dst, src mem.Pointer, count int) error {
	for i := range count {
		if err := n.Assign(n.at(dst, i), n.at(src, i)); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) replace(p mem.Pointer, value []byte) error {
	fresh, err := n.decoded(value)
	if err != nil {
		return err
	}
	mem.Value(n.Shape.Go, p).Set(fresh)
	return nil
}
