package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/deferred"
	"github.com/kvmap/kvmap/internal/mem"
)

// A link between records is in two fields: a ref field, and a join or backref field.
// Where those disagree, the one that differs from the stored record is the caller's
// change. The other is outdated, and is brought in line, or else the next write of
// the struct would take it for a change.

// mismatch is a relation field that disagrees with a ref field.
type mismatch struct {
	slot
	// holder has the ref field: the parent of a join, or a child of a backref.
	holder *node
	// ref is the keys in that field, and joined those that the relation asks for.
	ref, joined keyList
	// edge is nil if the relation is not saved.
	edge *edge
	// old is the holder's stored record, or nil. For a join, stored is its ref field.
	old    mem.Pointer
	stored storedRefs
}

// compareWithStored gives mismatches what is stored, from one request.
func (s *saver) compareWithStored(ctx context.Context, mismatches []mismatch) error {
	if len(mismatches) == 0 {
		return nil
	}
	holders := make([]*node, len(mismatches))
	for i, m := range mismatches {
		holders[i] = m.holder
	}
	found, err := s.previous(ctx, holders)
	if err != nil {
		return err
	}
	known := map[slot]storedRefs{}
	for i := range mismatches {
		m := &mismatches[i]
		m.old = found[m.holder]
		if m.link.back != nil {
			continue
		}
		whole := slot{m.link, m.holder.p}
		if known[whole] == nil {
			known[whole], err = m.link.storedRefs(m.holder.p, m.old)
			if err != nil {
				return m.holder.failIn(m.link, err)
			}
		}
		m.stored = known[whole]
	}
	return nil
}

func (n *node) failIn(l *link, err error) error { return n.fit.fail(n.key, errs.InField(l.Name, err)) }

// blame returns the error of a mismatch that n's write cannot settle. If the holder's
// version is stale, another writer has changed what it was compared with. That is an
// ErrConflict, which the caller mends by reading again.
func (m mismatch) blame(n *node, err error) error {
	f := m.holder.fit
	if f.model.Version == nil || !errors.Is(err, errs.ErrInvalid) {
		return n.failIn(m.link, err)
	}
	versionOf := func(p mem.Pointer) (version []byte) {
		if p != nil {
			version, _ = f.model.Version.Append(nil, p) // an integer always encodes
		}
		return version
	}
	if stale := f.compareVersions(versionOf(m.holder.p), versionOf(m.old), m.old != nil); stale != nil {
		return f.fail(m.holder.key, stale)
	}
	return n.failIn(m.link, err)
}

// reconcileEdges keeps saved relations that are outdated from setting ref fields.
func (s *saver) reconcileEdges(ctx context.Context) (err error) {
	var mismatches []mismatch
	for i := range s.edges {
		e := &s.edges[i]
		if e.link.back == nil {
			mismatches, err = s.appendJoinMismatch(mismatches, e)
		} else {
			mismatches, err = s.appendBackrefMismatches(mismatches, e)
		}
		if err != nil {
			return s.nodes[e.parent].failIn(e.link, err)
		}
	}
	if err := s.compareWithStored(ctx, mismatches); err != nil {
		return err
	}
	moved := map[*edge]map[mem.Pointer]bool{}
	for _, m := range mismatches {
		refWins, err := s.refWins(ctx, m)
		switch {
		case err != nil:
			return m.blame(&s.nodes[m.edge.parent], err)
		case !refWins:
		case m.link.back == nil:
			m.edge.outdated = true
		case moved[m.edge] == nil:
			moved[m.edge] = map[mem.Pointer]bool{m.holder.p: true}
		default:
			moved[m.edge][m.holder.p] = true
		}
	}
	for e, children := range moved {
		s.removeChildren(e, children)
	}
	return nil
}

// appendJoinMismatch leaves out what the join wins whatever is stored.
func (s *saver) appendJoinMismatch(mismatches []mismatch, e *edge) ([]mismatch, error) {
	ref, err := e.link.refKeys(e.owner)
	if err != nil {
		return nil, err
	}
	parent := &s.nodes[e.parent]
	isGenerated := func(child int) bool { return s.nodes[child].generated }
	if len(ref) == 0 && (s.mustBeNew(parent) || e.assigned() || slices.ContainsFunc(e.children, isGenerated)) {
		return mismatches, nil
	}
	joined := make(keyList, len(e.children))
	for i, child := range e.children {
		n := &s.nodes[child]
		if n.fit.zeroKey.is(n.key) { // a ref field that is not set yet
			return mismatches, nil
		}
		joined[i] = mem.String(n.key)
	}
	if slices.Equal(ref, joined) {
		return mismatches, nil
	}
	return append(mismatches, mismatch{slot: e.slot, holder: parent, ref: ref, joined: joined, edge: e}), nil
}

// appendBackrefMismatches leaves out what the backref wins whatever is stored.
func (s *saver) appendBackrefMismatches(mismatches []mismatch, e *edge) ([]mismatch, error) {
	parent := &s.nodes[e.parent]
	if e.link.back.Field == nil || parent.fit.zeroKey.is(parent.key) {
		return mismatches, nil
	}
	joined := keyList{mem.String(parent.key)}
	for _, child := range e.children {
		n := &s.nodes[child]
		ref, err := e.link.refKeys(n.p)
		if err != nil {
			return nil, err
		}
		if slices.Contains(ref, joined[0]) || len(ref) == 0 && (n.generated || parent.generated || e.assigned()) {
			continue
		}
		mismatches = append(mismatches, mismatch{slot: e.slot, holder: n, ref: ref, joined: joined, edge: e})
	}
	return mismatches, nil
}

// assigned reports whether the field is a lazy one that the caller has Set.
func (s slot) assigned() bool {
	return s.link.Lazy && s.link.Handle(s.owner).State == deferred.Assigned
}

// bound reports whether the field is a lazy one that is as a read or a write left it.
func (s slot) bound() bool { return s.link.Lazy && s.link.Handle(s.owner).Group != nil }

// refWins reports whether the ref field holds the change, and not the saved relation.
func (s *saver) refWins(ctx context.Context, m mismatch) (bool, error) {
	if m.link.back != nil {
		return s.childsRefWins(m)
	}
	if len(m.ref) > 0 && m.stored.has(m.ref) {
		if m.stored.has(m.joined) {
			return false, errs.New(errs.ErrInvalid, "it and %s disagree, and the stored list has both values, so the write cannot tell which changed: "+
				"set both", m.link.Ref.GoPath)
		}
		return false, nil
	}
	unchanged, err := s.joinIsAsStored(ctx, m)
	switch {
	case err != nil:
		return false, err
	case len(m.ref) == 0 && unchanged:
		return s.wasCleared(m, s.nodes[m.edge.children[0]].p)
	case len(m.ref) == 0 || unchanged:
		return unchanged, nil
	}
	agree, err := s.loadsAs(ctx, m.link, m.ref, m.joined)
	if err != nil || agree {
		return false, err
	}
	return false, errs.New(errs.ErrInvalid, "it and %s disagree, and neither is as stored: set only one of them, or make them agree", m.link.Ref.GoPath)
}

func (s *saver) joinIsAsStored(ctx context.Context, m mismatch) (bool, error) {
	if m.stored.has(m.joined) {
		return true, nil
	}
	for _, value := range m.stored {
		same, err := s.loadsAs(ctx, m.link, value, m.joined)
		if err != nil || same {
			return same, err
		}
	}
	return false, nil
}

func (s *saver) childsRefWins(m mismatch) (_ bool, err error) {
	var was keyList
	if m.old != nil {
		was, err = m.link.refKeys(m.old)
		if err != nil {
			return false, err
		}
	}
	wasChild := slices.Contains(was, m.joined[0])
	switch {
	case wasChild && len(m.ref) == 0:
		return s.wasCleared(m, m.holder.p)
	case wasChild:
		return true, nil
	case len(m.ref) == 0 || slices.Equal(m.ref, was) || m.link.back.Type.Target().Kind == shape.List:
		return false, nil
	}
	return false, errs.New(errs.ErrInvalid, "it and field %s of %s disagree, and neither is as stored: set only one of them, or make them agree",
		m.link.back.GoPath, m.holder.fit.describe(m.holder.key))
}

// wasCleared decides on an empty ref field beside a related record that is linked in
// the store. The caller cleared it if the record was loaded there, and has left it
// for Saving to set if not. Outside Modify, a plain field does not show which.
func (s *saver) wasCleared(m mismatch, related mem.Pointer) (bool, error) {
	switch {
	case m.bound():
		return true, nil
	case s.loaded != nil:
		return s.loaded[related], nil
	case m.link.back != nil:
		return false, errs.New(errs.ErrInvalid, "it holds %s as the store does, and that record's %s is empty: "+
			"to keep the link set that field, and to remove it put the record by itself", m.holder.fit.describe(m.holder.key), m.link.back.GoPath)
	}
	return false, errs.New(errs.ErrInvalid, "it holds what the store links to, and %s is empty: "+
		"to keep the link set %[1]s, and to remove it set this field to nil too", m.link.Ref.GoPath)
}

// removeChildren takes records out of a backref. They are still written.
func (s *saver) removeChildren(e *edge, moved map[mem.Pointer]bool) {
	e.children = slices.DeleteFunc(slices.Clone(e.children), func(child int) bool { return moved[s.nodes[child].p] })
	rest := make([]mem.Pointer, len(e.children))
	for i, child := range e.children {
		rest[i] = s.nodes[child].p
	}
	s.remember(e.owner, change{undo: e.link.Snapshot(e.owner), keep: true})
	e.link.Fill(e.owner, rest, deferred.Handle{State: deferred.Assigned})
}
