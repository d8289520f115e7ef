package save

import (
	"slices"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/join"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/deferred"
	"github.com/kvmap/kvmap/internal/mem"
)

// graph is the structs that one write saves, and the relations between them.
type graph struct {
	request Request
	writer  *core.Writer
	tx      *core.Tx
	// perRecord says that tx only prepares the nodes, for a transaction each.
	perRecord bool

	// nodes has the roots first. Nodes are known by their places in it.
	nodes []node
	// mutations points to that of each node.
	mutations []*core.Mutation
	edges     []edge
	// places finds a struct's node. It is nil in a graph that can have only one.
	places map[identity]int
	// saved has the fields that have an edge.
	saved map[slot]bool

	// refsSet counts the changes to ref fields.
	refsSet int
	scratch []byte
}

// node is one struct to write.
type node struct {
	core.Mutation
	binding *join.Binding
	p       mem.Pointer
	root    bool
}

// identity tells structs apart.
type identity struct {
	binding *join.Binding
	p       mem.Pointer
}

// address tells records apart.
type address struct{ entity, key string }

func (n *node) identity() identity { return identity{n.binding, n.p} }
func (n *node) address() address   { return address{n.Schema.Name, mem.String(n.Key)} }
func (n *node) generated() bool    { return n.Expect == core.UnusedKey }
func (n *node) hasZeroKey() bool   { return n.Schema.ZeroKey.Is(n.Key) }
func (n *node) describe() string   { return n.Schema.Describe(n.Key) }

func (n *node) fail(err error) error                 { return n.Schema.Fail(n.Key, err) }
func (n *node) failIn(l *join.Link, err error) error { return n.fail(errs.InField(l.Name, err)) }

// slot is one owner's join or backref field.
type slot struct {
	link  *join.Link
	owner mem.Pointer
}

// assigned reports whether the field is a lazy one that the caller has Set.
func (s slot) assigned() bool {
	return s.link.Lazy && s.link.Handle(s.owner).State == deferred.Assigned
}

// bound reports whether the field is a lazy one that is as a read or a write left it.
func (s slot) bound() bool { return s.link.Lazy && s.link.Handle(s.owner).Group != nil }

// edge is a field that is saved, with the nodes of its entity and of the records in it.
type edge struct {
	slot
	parent   int
	children []int
	// outdated says that the ref field has changed, and so is not set from this join.
	outdated bool
}

// collect adds the roots, and all that Saving leads to from them.
func (g *graph) collect() error {
	r := &g.request
	g.allocate()
	for i, p := range r.Roots {
		if p == nil {
			return errs.InRecord(r.Binding.Name(), nil, errs.New(errs.ErrInvalid, "entity %d of %d is nil", i+1, len(r.Roots)))
		}
		g.add(r.Binding, p, true)
	}
	if len(r.Saving) > 0 {
		roots := make([]int, len(g.nodes))
		for i := range roots {
			roots[i] = i
		}
		if err := g.follow(roots, r.Saving); err != nil {
			return err
		}
	}
	g.mutations = slices.Grow(g.mutations, len(g.nodes))
	for i := range g.nodes {
		g.mutations = append(g.mutations, &g.nodes[i].Mutation)
	}
	return nil
}

// allocate makes room for the roots. The usual write, of one struct, takes one allocation.
func (g *graph) allocate() {
	roots := len(g.request.Roots)
	if roots > 1 || len(g.request.Saving) > 0 {
		g.nodes = make([]node, 0, roots)
		g.places = make(map[identity]int, roots)
		g.saved = map[slot]bool{}
		return
	}
	var single struct {
		nodes     [1]node
		mutations [1]*core.Mutation
	}
	g.nodes = single.nodes[:0]
	g.mutations = single.mutations[:0]
}

// add returns the place of a struct's node, which it adds if need be.
func (g *graph) add(b *join.Binding, p mem.Pointer, root bool) int {
	if place, ok := g.places[identity{b, p}]; ok {
		return place
	}
	m := core.Mutation{Entity: b.Handle, Value: core.Struct(p)}
	if g.request.Insert && root {
		m.Expect = core.NoRecord
	} else if g.request.Insert {
		m.Expect = core.NoOtherRecord
	}
	place := len(g.nodes)
	g.nodes = append(g.nodes, node{Mutation: m, binding: b, p: p, root: root})
	if g.places != nil {
		g.places[identity{b, p}] = place
	}
	return place
}

// follow adds what the tree's paths lead to from some nodes.
func (g *graph) follow(parents []int, tree join.Tree) error {
	slices.Sort(parents)
	parents = slices.Compact(parents)
	for _, branch := range tree {
		var reached []int
		for _, parent := range parents {
			for _, owner := range branch.Link.Owners(nil, g.nodes[parent].p) {
				children, err := g.addChildren(slot{branch.Link, owner}, parent)
				if err != nil {
					return err
				}
				reached = append(reached, children...)
			}
		}
		if err := g.follow(reached, branch.Next); err != nil {
			return err
		}
	}
	return nil
}

// addChildren adds the records in a field, and an edge unless it is nil or not loaded.
func (g *graph) addChildren(field slot, parent int) ([]int, error) {
	records, set := field.link.Records(field.owner)
	children := make([]int, len(records))
	for i, p := range records {
		if p == nil {
			return nil, field.link.Fail(errs.New(errs.ErrInvalid, "element %d of the list is nil", i))
		}
		children[i] = g.add(field.link.Target, p, false)
	}
	if set && !g.saved[field] {
		g.saved[field] = true
		g.edges = append(g.edges, edge{slot: field, parent: parent, children: children})
	}
	return children, nil
}

func (g *graph) allNodes() []*node {
	nodes := make([]*node, len(g.nodes))
	for i := range g.nodes {
		nodes[i] = &g.nodes[i]
	}
	return nodes
}
