package save

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/join"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/deferred"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/stores"
)

// checkRelations holds the join and backref fields to the ref fields, which are final.
// It unloads a join that is outdated, and refuses a change that the write would drop.
func (g *graph) checkRelations(ctx context.Context) error {
	outdated, err := g.outdatedEdges()
	if err != nil {
		return err
	}
	mismatches, err := g.unsavedMismatches()
	if err != nil {
		return err
	}
	mismatches, err = g.withoutGoneTargets(ctx, mismatches)
	if err != nil {
		return err
	}
	if err := g.addStored(ctx, mismatches); err != nil {
		return err
	}
	for _, m := range mismatches {
		unchanged, err := g.joinIsAsStored(ctx, m)
		if err != nil {
			return m.holder.failIn(m.link, err)
		}
		if !unchanged {
			return m.fail(m.holder, errs.New(errs.ErrInvalid, "it holds other records than %s names, and this write would drop that: "+
				"write the entity with Saving, or set the ref field instead and clear this one", m.link.Ref.GoPath))
		}
		outdated = append(outdated, m.slot)
	}
	return g.unload(outdated)
}

// outdatedEdges returns the saved joins whose ref field the caller or Validate has changed.
func (g *graph) outdatedEdges() (outdated []slot, _ error) {
	for _, e := range g.edges {
		parent := &g.nodes[e.parent]
		if e.link.IsBackref() || !e.outdated && !parent.validates() {
			continue
		}
		ref, joined, err := e.bothSides()
		if err != nil {
			return nil, parent.failIn(e.link, err)
		}
		if !slices.Equal(ref, joined) {
			outdated = append(outdated, e.slot)
		}
	}
	return outdated, nil
}

// unsavedMismatches returns the joins that are not saved and disagree with their ref
// fields. It leaves the lazy fields that know their own state to bindLazyFields.
func (g *graph) unsavedMismatches() (mismatches []mismatch, err error) {
	var owners []mem.Pointer
	for i := range g.nodes {
		n := &g.nodes[i]
		for _, l := range n.binding.Links {
			owners = l.Owners(owners[:0], n.p)
			for _, owner := range owners {
				field := slot{l, owner}
				if field.bound() || field.assigned() || g.saved[field] {
					continue
				}
				mismatches, err = appendUnsaved(mismatches, n, field)
				if err != nil {
					return nil, n.failIn(l, err)
				}
			}
		}
	}
	return mismatches, nil
}

func appendUnsaved(mismatches []mismatch, n *node, field slot) ([]mismatch, error) {
	records, set := field.link.Records(field.owner)
	if !set {
		return mismatches, nil
	}
	if field.link.IsBackref() {
		return mismatches, requireChildren(field.link, n, records)
	}
	ref, joined, err := field.bothSides()
	if err != nil || slices.Equal(ref, joined) {
		return mismatches, err
	}
	return append(mismatches, mismatch{slot: field, holder: n, ref: ref, joined: joined}), nil
}

var errUnsavedChild = errs.New(errs.ErrInvalid, "it holds a record that is new or does not refer to this one, "+
	"and this write would drop that: write the entity with Saving, or take the record out")

// requireChildren refuses records that a load of the parent's backref cannot have given.
func requireChildren(l *join.Link, parent *node, records []mem.Pointer) error {
	keys, err := recordKeys(l, records)
	if err != nil {
		return err
	}
	if slices.Contains(keys, "") {
		return errUnsavedChild
	}
	if l.Back.Field == nil { // the ref field lies inside a list, and cannot be read alone
		return nil
	}
	for _, child := range records {
		ref, err := refKeys(l, child)
		if err != nil {
			return err
		}
		if !slices.Contains(ref, mem.String(parent.Key)) {
			return errUnsavedChild
		}
	}
	return nil
}

// withoutGoneTargets drops the mismatches whose joins lack only targets that are gone,
// which is how a load leaves them. It takes one request.
func (g *graph) withoutGoneTargets(ctx context.Context, mismatches []mismatch) ([]mismatch, error) {
	if len(mismatches) == 0 {
		return nil, nil
	}
	var keys []stores.Key
	var askedBy []int
	differs := make([]bool, len(mismatches))
	for i, m := range mismatches {
		missing, hasTheRest := leftOut(m.link, m.ref, m.joined)
		differs[i] = !hasTheRest
		keys = append(keys, missing...)
		askedBy = append(askedBy, slices.Repeat([]int{i}, len(missing))...)
	}
	if err := g.findTargets(ctx, keys, func(i int) { differs[askedBy[i]] = true }); err != nil {
		return nil, err
	}
	var rest []mismatch
	for i, m := range mismatches {
		if differs[i] {
			rest = append(rest, m)
		}
	}
	return rest, nil
}

// unload makes plain fields nil, and lazy ones load again. That stays if the commit may
// have happened, or a repeated write could take the old records for a change.
func (g *graph) unload(fields []slot) error {
	lazyOwners := map[*join.Link][]mem.Pointer{}
	for _, field := range fields {
		l := field.link
		g.tx.Remember(field.owner, core.Edit{Undo: l.Snapshot(field.owner), KeepIfUnknown: true})
		l.Fill(field.owner, nil, deferred.Handle{})
		delete(g.saved, field)
		if l.Lazy {
			lazyOwners[l] = append(lazyOwners[l], field.owner)
		}
	}
	for l, owners := range lazyOwners {
		if err := l.Postpone(owners); err != nil {
			return err
		}
	}
	return nil
}
