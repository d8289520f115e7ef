package save

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/deferred"
	"github.com/kvmap/kvmap/internal/mem"
)

// reconcileEdges keeps the saved relations that are outdated from setting ref fields.
func (g *graph) reconcileEdges(ctx context.Context) error {
	mismatches, err := g.savedMismatches()
	if err != nil || len(mismatches) == 0 {
		return err
	}
	if err := g.addStored(ctx, mismatches); err != nil {
		return err
	}
	// moved has, for each backref, the children whose ref field now leads elsewhere.
	moved := map[*edge]map[mem.Pointer]bool{}
	for _, m := range mismatches {
		refWins, err := g.refWins(ctx, m)
		if err != nil {
			return m.fail(&g.nodes[m.edge.parent], err)
		}
		if !refWins {
			continue
		}
		if !m.link.IsBackref() {
			m.edge.outdated = true
			continue
		}
		if moved[m.edge] == nil {
			moved[m.edge] = map[mem.Pointer]bool{}
		}
		moved[m.edge][m.holder.p] = true
	}
	for e, children := range moved {
		g.removeChildren(e, children)
	}
	return nil
}

// savedMismatches leaves out those that the relation wins whatever is stored.
func (g *graph) savedMismatches() (mismatches []mismatch, err error) {
	for i := range g.edges {
		e := &g.edges[i]
		if e.link.IsBackref() {
			mismatches, err = g.appendBackrefMismatches(mismatches, e)
		} else {
			mismatches, err = g.appendJoinMismatch(mismatches, e)
		}
		if err != nil {
			return nil, g.nodes[e.parent].failIn(e.link, err)
		}
	}
	return mismatches, nil
}

func (g *graph) appendJoinMismatch(mismatches []mismatch, e *edge) ([]mismatch, error) {
	ref, err := refKeys(e.link, e.owner)
	if err != nil {
		return nil, err
	}
	parent := &g.nodes[e.parent]
	isGenerated := func(child int) bool { return g.nodes[child].generated() }
	if len(ref) == 0 && (parent.MustBeNew() || e.assigned() || slices.ContainsFunc(e.children, isGenerated)) {
		return mismatches, nil
	}
	joined := make(keyList, len(e.children))
	for i, child := range e.children {
		n := &g.nodes[child]
		if n.hasZeroKey() { // its key is a ref field that is not set yet
			return mismatches, nil
		}
		joined[i] = mem.String(n.Key)
	}
	if slices.Equal(ref, joined) {
		return mismatches, nil
	}
	return append(mismatches, mismatch{slot: e.slot, holder: parent, ref: ref, joined: joined, edge: e}), nil
}

func (g *graph) appendBackrefMismatches(mismatches []mismatch, e *edge) ([]mismatch, error) {
	parent := &g.nodes[e.parent]
	if e.link.Back.Field == nil || parent.hasZeroKey() {
		return mismatches, nil
	}
	parentKey := mem.String(parent.Key)
	for _, child := range e.children {
		n := &g.nodes[child]
		ref, err := refKeys(e.link, n.p)
		if err != nil {
			return nil, err
		}
		isNewLink := len(ref) == 0 && (n.generated() || parent.generated() || e.assigned())
		if !isNewLink && !slices.Contains(ref, parentKey) {
			mismatches = append(mismatches, mismatch{slot: e.slot, holder: n, ref: ref, joined: keyList{parentKey}, edge: e})
		}
	}
	return mismatches, nil
}

// refWins reports whether the ref field holds the change, and not the saved relation.
func (g *graph) refWins(ctx context.Context, m mismatch) (bool, error) {
	if m.link.IsBackref() {
		return g.childsRefWins(m)
	}
	refName := m.link.Ref.GoPath
	if len(m.ref) > 0 && m.stored.has(m.ref) {
		if m.stored.has(m.joined) {
			return false, errs.New(errs.ErrInvalid,
				"it and %s disagree, and the stored list has both values, so the write cannot tell which changed: set both", refName)
		}
		return false, nil
	}
	joinUnchanged, err := g.joinIsAsStored(ctx, m)
	if err != nil {
		return false, err
	}
	if len(m.ref) == 0 && joinUnchanged {
		return g.wasCleared(m, g.nodes[m.edge.children[0]].p)
	}
	if len(m.ref) == 0 || joinUnchanged {
		return joinUnchanged, nil
	}
	agree, err := g.loadsAs(ctx, m.link, m.ref, m.joined)
	if err != nil || agree {
		return false, err
	}
	return false, errs.New(errs.ErrInvalid,
		"it and %s disagree, and neither is as stored: set only one of them, or make them agree", refName)
}

func (g *graph) childsRefWins(m mismatch) (_ bool, err error) {
	var stored keyList
	if m.old != nil {
		stored, err = refKeys(m.link, m.old)
		if err != nil {
			return false, err
		}
	}
	wasChild := slices.Contains(stored, m.joined[0])
	switch {
	case wasChild && len(m.ref) == 0:
		return g.wasCleared(m, m.holder.p)
	case wasChild:
		return true, nil
	case len(m.ref) == 0 || slices.Equal(m.ref, stored) || isList(m.link.Back):
		return false, nil
	}
	return false, errs.New(errs.ErrInvalid,
		"it and field %s of %s disagree, and neither is as stored: set only one of them, or make them agree",
		m.link.Back.GoPath, m.holder.describe())
}

// wasCleared decides on an empty ref field beside a related record that is linked in the
// store. The caller cleared it if the record was loaded there, and has left it for Saving
// to set if not. Outside Modify, a plain field does not show which.
func (g *graph) wasCleared(m mismatch, related mem.Pointer) (bool, error) {
	switch {
	case m.bound():
		return true, nil
	case g.request.Loaded != nil:
		return g.request.Loaded[related], nil
	case m.link.IsBackref():
		return false, errs.New(errs.ErrInvalid, "it holds %s as the store does, and that record's %s is empty: "+
			"to keep the link set that field, and to remove it put the record by itself", m.holder.describe(), m.link.Back.GoPath)
	}
	return false, errs.New(errs.ErrInvalid, "it holds what the store links to, and %s is empty: "+
		"to keep the link set %[1]s, and to remove it set this field to nil too", m.link.Ref.GoPath)
}

// removeChildren takes records out of a backref. They are still written.
func (g *graph) removeChildren(e *edge, moved map[mem.Pointer]bool) {
	e.children = slices.DeleteFunc(slices.Clone(e.children), func(child int) bool { return moved[g.nodes[child].p] })
	rest := make([]mem.Pointer, len(e.children))
	for i, child := range e.children {
		rest[i] = g.nodes[child].p
	}
	g.tx.Remember(e.owner, core.Edit{Undo: e.link.Snapshot(e.owner), KeepIfUnknown: true})
	e.link.Fill(e.owner, rest, deferred.Handle{State: deferred.Assigned})
}
