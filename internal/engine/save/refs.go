package save

import (
	"bytes"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/engine/join"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/mem"
)

// setRefs sets the ref fields to match the edges, and refuses edges that contradict
// each other. A ref field may be part of a key, which others refer to in turn, so it
// repeats until no key changes.
func (g *graph) setRefs() error {
	if len(g.edges) == 0 {
		return nil
	}
	for range join.MaxDepth + 1 {
		parents := parentsOf{}
		for _, e := range g.edges {
			if err := g.setRefsOf(e, parents); err != nil {
				return g.nodes[e.parent].fail(err)
			}
		}
		changed, err := g.readKeys()
		if err != nil {
			return err
		}
		if !changed {
			return g.checkEdgesAgree()
		}
	}
	return g.edges[0].link.Fail(errs.New(errs.ErrInvalid, "the keys of the related records depend on each other in a circle"))
}

// readKeys reads the nodes' keys again, and reports whether any has changed.
func (g *graph) readKeys() (anyChanged bool, _ error) {
	for _, m := range g.mutations {
		changed, err := g.writer.ReadKey(m)
		if err != nil {
			return false, err
		}
		anyChanged = anyChanged || changed
	}
	return anyChanged, nil
}

// parentsOf has, for a backref and a record in it, the node that has the record there.
type parentsOf map[slot]int

func (g *graph) setRefsOf(e edge, parents parentsOf) error {
	if e.outdated {
		return nil
	}
	if e.link.IsBackref() {
		if err := g.setChildrensRefs(e, parents); err != nil {
			return errs.InField(e.link.Name, err)
		}
		return nil
	}
	value, err := g.refValue(e)
	if err != nil {
		return err
	}
	return g.setRef(e.link.Ref, e.owner, value)
}

func (g *graph) setRef(field *schema.Field, p mem.Pointer, value []byte) error {
	changed, err := g.tx.SetField(field, p, value)
	if changed {
		g.refsSet++
	}
	return err
}

// refValue returns, in msgpack, what a join's ref field must hold.
func (g *graph) refValue(e edge) (value []byte, err error) {
	refType := e.link.Ref.Type
	if len(e.children) == 0 {
		return doc.Zero(refType), nil
	}
	unused := 0 // the room to spare in an array of keys
	if e.link.Many {
		unused = max(refType.Target().Len-len(e.children), 0)
		value = msgp.AppendArrayHeader(nil, uint32(len(e.children)+unused))
	}
	for _, child := range e.children {
		value, _, err = doc.FromTuple(value, e.link.KeyType, g.nodes[child].Key)
		if err != nil {
			return nil, err
		}
	}
	for range unused {
		value = append(value, doc.Zero(refType.Target().Elem)...)
	}
	return value, nil
}

// setChildrensRefs makes the records in a backref refer to their parent.
func (g *graph) setChildrensRefs(e edge, parents parentsOf) error {
	l := e.link
	parentKey := g.nodes[e.parent].Key
	for _, child := range e.children {
		p := g.nodes[child].p
		other, hasParent := parents[slot{l, p}]
		if hasParent && !isList(l.Back) && !bytes.Equal(g.nodes[other].Key, parentKey) {
			return errs.New(errs.ErrInvalid, "a record in it is also under %s, and can have only one parent", g.nodes[other].describe())
		}
		parents[slot{l, p}] = e.parent
		if err := g.referTo(l.Back, p, parentKey); err != nil {
			return err
		}
	}
	return nil
}

func isList(field *schema.Field) bool { return field.Type.Target().Kind == shape.List }

// referTo makes a child's ref field hold its parent's key.
func (g *graph) referTo(ref *schema.Field, child mem.Pointer, parentKey []byte) error {
	if ref.Field == nil {
		return errs.New(errs.ErrInvalid, "Saving cannot set %s, which lies inside a list: save those records themselves", ref.GoPath)
	}
	value, _, err := doc.FromTuple(nil, ref.Type.Element(), parentKey)
	if err != nil {
		return err
	}
	if isList(ref) {
		value, err = withElement(ref, child, value, parentKey)
		if err != nil {
			return err
		}
	}
	return g.setRef(ref, child, value)
}

// withElement returns the list of keys in a field, with one more at its end if it lacks
// that. The element is the key in msgpack.
func withElement(field *schema.Field, p mem.Pointer, element, key []byte) ([]byte, error) {
	list, err := field.Append(nil, p)
	if err != nil {
		return nil, err
	}
	var elements [][]byte
	found := false
	err = doc.Elements(list, func(e []byte) error {
		other, err := doc.AppendTuple(nil, field.Type.Element(), e)
		found = found || bytes.Equal(other, key)
		elements = append(elements, e)
		return err
	})
	if err != nil || found {
		return list, err
	}
	header := msgp.AppendArrayHeader(nil, uint32(len(elements)+1))
	return slices.Concat(header, slices.Concat(elements...), element), nil
}

func (g *graph) checkEdgesAgree() error {
	if err := g.checkJoinsAgree(); err != nil {
		return err
	}
	return g.checkBackrefsAgree()
}

// checkJoinsAgree refuses two saved joins that give one ref field different keys.
func (g *graph) checkJoinsAgree() error {
	type refField struct {
		field *schema.Field
		owner mem.Pointer
	}
	sameKey := func(a, b int) bool { return bytes.Equal(g.nodes[a].Key, g.nodes[b].Key) }
	setBy := map[refField]*edge{}
	for i, e := range g.edges {
		if e.link.IsBackref() || e.outdated {
			continue
		}
		ref := refField{e.link.Ref, e.owner}
		if other := setBy[ref]; other != nil && !slices.EqualFunc(other.children, e.children, sameKey) {
			return g.nodes[e.parent].failIn(e.link, errs.New(errs.ErrInvalid,
				"it and %s both set %s, and hold different records: save only one of them", other.link.Name, ref.field.GoPath))
		}
		setBy[ref] = &g.edges[i]
	}
	return nil
}

// checkBackrefsAgree refuses a record that is saved under one parent while a saved join
// of its own holds another. Each would overwrite the other's ref, so one more pass shows it.
func (g *graph) checkBackrefsAgree() error {
	if !slices.ContainsFunc(g.edges, func(e edge) bool { return e.link.IsBackref() }) {
		return nil
	}
	before := g.refsSet
	parents := parentsOf{}
	for _, e := range g.edges {
		if err := g.setRefsOf(e, parents); err != nil {
			return g.nodes[e.parent].fail(err)
		}
		if g.refsSet != before {
			return g.nodes[e.parent].failIn(e.link, errs.New(errs.ErrInvalid,
				"a backref and a join that are both saved disagree on a record's parent: make them agree, or save only one of them"))
		}
	}
	return nil
}
