package plan

import (
	"bytes"

	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/mem"
)

// Assign makes the stored fields of the value at dst equal those of the one at src.
// It replaces only the parts that differ, so that dst keeps its unstored fields where
// it can. What it replaces is decoded afresh, and shares no memory with src.
func (n *Node) Assign(dst, src mem.Pointer) error {
	want, err := n.AppendLenient(nil, src, true)
	if err != nil {
		return err
	}
	has, err := n.AppendLenient(nil, dst, true)
	if err != nil {
		return err
	}
	if bytes.Equal(has, want) {
		return nil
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
		from := f.address(src)
		if from == nil {
			continue
		}
		if err := f.Node.Assign(f.addressOrCreate(dst), from); err != nil {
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

// replace overwrites the whole value at p, unstored fields included, with one decoded from msgpack.
func (n *Node) replace(p mem.Pointer, value []byte) error {
	fresh, err := n.decodeNew(value)
	if err != nil {
		return err
	}
	mem.Value(n.Shape.Go, p).Set(fresh)
	return nil
}
