package engine

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/mem"
)

// graph is the entities that one write saves, and the relations between them.
// It keeps the caller's structs in step with what is stored.
type graph struct {
	work  *work
	nodes []node
	edges []edge
	// places and saved find a struct's node and an owner's edge.
	places map[identity]int
	saved  map[slot]bool
	// changes, unless nil, gets those of each struct, to undo them one by one.
	changes map[mem.Pointer][]change

	// sets counts the changes to fields.
	sets int

	scratch, key []byte
}

// node is one entity to write.
type node struct {
	binding *Binding
	fit     *fit
	p       mem.Pointer
	key     []byte
	// root says that the caller named it, and generated that its key is new.
	root, generated bool
	// kept says that an Insert leaves it alone, since the store has the same record.
	kept bool
}

type identity struct {
	binding *Binding
	p       mem.Pointer
}

// slot is one owner's field of a relation.
type slot struct {
	link  *link
	owner mem.Pointer
}

// edge is a relation field that is saved.
type edge struct {
	slot
	parent   int
	children []int
	// outdated says that the ref field has changed, and so is not set from this join.
	outdated bool
}

// add returns the place of an entity's node, which it adds if need be.
func (g *graph) add(b *Binding, p mem.Pointer) (place int, err error) {
	if place, ok := g.places[identity{b, p}]; ok {
		return place, nil
	}
	n := node{binding: b, p: p}
	if last := len(g.nodes) - 1; last >= 0 && g.nodes[last].binding == b {
		n.fit = g.nodes[last].fit
	} else if n.fit, err = g.work.use(b); err != nil {
		return 0, err
	}
	if g.places != nil {
		g.places[identity{b, p}] = len(g.nodes)
	}
	g.nodes = append(g.nodes, n)
	return len(g.nodes) - 1, nil
}

// collect adds the roots, and all that the joins lead to from them.
func (g *graph) collect(b *Binding, roots []mem.Pointer, saving Joins) error {
	g.nodes = make([]node, 0, len(roots))
	if len(roots) > 1 || len(saving) > 0 {
		g.places = make(map[identity]int, len(roots))
		g.saved = map[slot]bool{}
	}
	var places []int
	for i, p := range roots {
		if p == nil {
			return errs.InRecord(b.name, nil, errs.New(errs.ErrInvalid, "entity %d of %d is nil", i+1, len(roots)))
		}
		place, err := g.add(b, p)
		if err != nil {
			return err
		}
		g.nodes[place].root = true
		if len(saving) > 0 {
			places = append(places, place)
		}
	}
	return g.follow(places, saving)
}

func (g *graph) follow(parents []int, joins Joins) error {
	slices.Sort(parents)
	parents = slices.Compact(parents)
	for _, j := range joins {
		var reached []int
		for _, parent := range parents {
			for _, owner := range j.link.Owners(nil, g.nodes[parent].p) {
				children, err := g.connect(slot{j.link, owner}, parent)
				if err != nil {
					return err
				}
				reached = append(reached, children...)
			}
		}
		if err := g.follow(reached, j.next); err != nil {
			return err
		}
	}
	return nil
}

// connect adds the records in a slot, if it has anything to say.
func (g *graph) connect(s slot, parent int) (children []int, err error) {
	records, says := s.link.Records(s.owner)
	children = make([]int, len(records))
	for i, p := range records {
		if p == nil {
			return nil, s.link.fail(errs.New(errs.ErrInvalid, "element %d of the list is nil", i))
		}
		if children[i], err = g.add(s.link.target, p); err != nil {
			return nil, err
		}
	}
	if says && !g.saved[s] {
		g.saved[s] = true
		g.edges = append(g.edges, edge{slot: s, parent: parent, children: children})
	}
	return children, nil
}

// set changes a field of a struct, until the write fails. A version goes back
// even if the outcome is unknown, so that a repeated write cannot pass for new.
func (g *graph) set(f *schema.Field, p mem.Pointer, value []byte, isVersion bool) error {
	was, err := f.Append(nil, p)
	if err != nil || bytes.Equal(was, value) {
		return err
	}
	if err := f.Set(p, value); err != nil {
		return errs.InField(f.GoPath, errs.New(errs.ErrTooLarge, "the new value does not fit the field: %v", err))
	}
	// A number has several encodings, so only the field's own tells whether it changed.
	g.scratch, err = f.Append(g.scratch[:0], p)
	if err == nil && bytes.Equal(was, g.scratch) {
		return nil
	}
	g.sets++
	g.remember(p, change{func() { _ = f.Set(p, was) }, !isVersion}) // the field held this value before
	return nil
}

// remember arranges for a change to the struct at p to be undone if its write fails.
func (g *graph) remember(p mem.Pointer, c change) {
	if c.keep {
		g.work.tx.OnFailure(c.undo)
	} else {
		g.work.tx.OnDiscard(c.undo)
	}
	if g.changes != nil {
		g.changes[p] = append(g.changes[p], c)
	}
}

// readKey sets a node's key from its struct, and reports whether that changed it.
func (g *graph) readKey(n *node) (changed bool, err error) {
	if g.key, err = n.fit.appendKeyOf(g.key[:0], &g.scratch, n.p); err != nil || bytes.Equal(g.key, n.key) {
		return false, err
	}
	n.key = g.work.tx.Own(g.key)
	return true, nil
}

// connectKeys sets the ref fields to match the edges. A ref field may be part
// of a key, which others refer to in turn, so it repeats until the keys settle.
func (g *graph) connectKeys() error {
	for pass, moved := 0, len(g.edges) > 0; moved; pass++ {
		if pass > maxJoinDepth {
			return g.edges[0].link.fail(errs.New(errs.ErrInvalid, "the keys of the related records depend on each other in a circle"))
		}
		parents := map[slot]int{}
		for _, e := range g.edges {
			if err := g.connectEdge(e, parents); err != nil {
				return g.nodes[e.parent].fit.fail(g.nodes[e.parent].key, err)
			}
		}
		moved = false
		for i := range g.nodes {
			changed, err := g.readKey(&g.nodes[i])
			moved = moved || changed
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *graph) connectEdge(e edge, parents map[slot]int) error {
	if e.outdated {
		return nil
	}
	l := e.link
	if l.back == nil {
		value, err := g.refValue(e)
		if err == nil {
			err = g.set(l.Ref, e.owner, value, false)
		}
		return err
	}
	for _, child := range e.children {
		p := g.nodes[child].p
		other, taken := parents[slot{l, p}]
		if taken && l.back.Type.Target().Kind != shape.List && !bytes.Equal(g.nodes[other].key, g.nodes[e.parent].key) {
			return errs.InField(l.Name, errs.New(errs.ErrInvalid, "a record in it is also under %s, and can have only one parent", g.nodes[other].fit.describe(g.nodes[other].key)))
		}
		parents[slot{l, p}] = e.parent
		if err := g.pointBack(l, p, g.nodes[e.parent].key); err != nil {
			return errs.InField(l.Name, err)
		}
	}
	return nil
}

// checkBackrefs refuses a record that is saved under one parent while a join of
// its own, which is saved too, holds another. The two would set one field by turns.
func (g *graph) checkBackrefs() error {
	if !slices.ContainsFunc(g.edges, func(e edge) bool { return e.link.back != nil }) {
		return nil
	}
	before := g.sets
	parents := map[slot]int{}
	for _, e := range g.edges {
		if err := g.connectEdge(e, parents); err != nil || g.sets != before {
			return g.nodes[e.parent].fit.fail(g.nodes[e.parent].key, cmp.Or(err, errs.InField(e.link.Name, errs.New(errs.ErrInvalid,
				"a backref and a join that are both saved disagree on a record's parent: make them agree, or save only one of them"))))
		}
	}
	return nil
}

// checkTwinJoins refuses two saved joins that give one ref field different keys.
func (g *graph) checkTwinJoins() error {
	type refField struct {
		*schema.Field
		owner mem.Pointer
	}
	sameKey := func(a, b int) bool { return bytes.Equal(g.nodes[a].key, g.nodes[b].key) }
	setBy := map[refField]*edge{}
	for i, e := range g.edges {
		if e.link.back != nil || e.outdated {
			continue
		}
		ref := refField{e.link.Ref, e.owner}
		if twin := setBy[ref]; twin != nil && !slices.EqualFunc(twin.children, e.children, sameKey) {
			return g.nodes[e.parent].fit.fail(g.nodes[e.parent].key, errs.InField(e.link.Name, errs.New(errs.ErrInvalid,
				"it and %s both set %s, and hold different records: save only one of them", twin.link.Name, ref.GoPath)))
		}
		setBy[ref] = &g.edges[i]
	}
	return nil
}

// refValue returns what a join's ref field must hold.
func (g *graph) refValue(e edge) (value []byte, err error) {
	t := e.link.Ref.Type
	if len(e.children) == 0 {
		return doc.Zero(t), nil
	}
	if e.link.Many {
		value = msgp.AppendArrayHeader(nil, uint32(max(len(e.children), t.Target().Len)))
	}
	for i := 0; err == nil && i < len(e.children); i++ {
		value, _, err = doc.FromTuple(value, e.link.keyType, g.nodes[e.children[i]].key)
	}
	for range t.Target().Len - len(e.children) {
		if e.link.Many { // an array of keys has room to spare
			value = append(value, doc.Zero(t.Target().Elem)...)
		}
	}
	return value, err
}

// pointBack makes a child's ref field hold its parent's key.
func (g *graph) pointBack(l *link, child mem.Pointer, parentKey []byte) error {
	if l.back.Field == nil {
		return errs.New(errs.ErrInvalid, "Saving cannot set %s, which lies inside a list: save those records themselves", l.back.GoPath)
	}
	value, _, err := doc.FromTuple(nil, l.back.Type.Element(), parentKey)
	if err == nil && l.back.Type.Target().Kind == shape.List {
		value, err = withElement(l.back, child, value, parentKey)
	}
	if err == nil {
		err = g.set(l.back, child, value, false)
	}
	return err
}

// withElement returns a list of keys, with one more at its end if it lacks it.
func withElement(f *schema.Field, p mem.Pointer, element, key []byte) ([]byte, error) {
	list, err := f.Append(nil, p)
	if err != nil {
		return nil, err
	}
	var elements [][]byte
	found := false
	err = doc.Elements(list, func(e []byte) error {
		other, err := doc.AppendTuple(nil, f.Type.Element(), e)
		elements = append(elements, e)
		found = found || bytes.Equal(other, key)
		return err
	})
	if found || err != nil {
		return list, err
	}
	return slices.Concat(msgp.AppendArrayHeader(nil, uint32(len(elements)+1)), slices.Concat(elements...), element), nil
}
