package engine

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/deferred"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/stores"
)

// checkRelations holds the relation fields to the ref fields, which are final. It
// unloads a join that is outdated, and refuses a change that the write would drop.
func (s *saver) checkRelations(ctx context.Context) error {
	outdated, err := s.outdatedEdges()
	if err != nil {
		return err
	}
	mismatches, err := s.unsavedMismatches()
	if err != nil {
		return err
	}
	mismatches, err = s.withoutAsLoaded(ctx, mismatches)
	if err != nil {
		return err
	}
	if err := s.compareWithStored(ctx, mismatches); err != nil {
		return err
	}
	for _, m := range mismatches {
		unchanged, err := s.joinIsAsStored(ctx, m)
		if err != nil {
			return m.holder.failIn(m.link, err)
		}
		if !unchanged {
			return m.blame(m.holder, errs.New(errs.ErrInvalid, "it holds other records than %s names, and this write would drop that: "+
				"write the entity with Saving, or set the ref field instead and clear this one", m.link.Ref.GoPath))
		}
		outdated = append(outdated, m.slot)
	}
	return s.unload(outdated)
}

// outdatedEdges returns the saved joins that the caller or Validate has overruled.
func (s *saver) outdatedEdges() (outdated []slot, _ error) {
	for _, e := range s.edges {
		parent := &s.nodes[e.parent]
		if e.link.back != nil || !e.outdated && !parent.validates() {
			continue
		}
		ref, joined, err := e.link.sides(e.owner)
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
// fields. It leaves the lazy fields that know their own state to bindLazies.
func (s *saver) unsavedMismatches() (mismatches []mismatch, err error) {
	var owners []mem.Pointer
	for i := range s.nodes {
		n := &s.nodes[i]
		for _, l := range n.binding.links {
			owners = l.Owners(owners[:0], n.p)
			for _, owner := range owners {
				field := slot{l, owner}
				if field.bound() || field.assigned() || s.saved[field] {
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
	l := field.link
	records, says := l.Records(field.owner)
	if !says {
		return mismatches, nil
	}
	if l.back != nil {
		return mismatches, l.requireChildren(n, records)
	}
	ref, joined, err := l.sides(field.owner)
	if err != nil || slices.Equal(ref, joined) {
		return mismatches, err
	}
	return append(mismatches, mismatch{slot: field, holder: n, ref: ref, joined: joined}), nil
}

// withoutAsLoaded drops the mismatches whose joins lack only targets that are gone,
// as a load leaves them. It takes one request.
func (s *saver) withoutAsLoaded(ctx context.Context, mismatches []mismatch) ([]mismatch, error) {
	if len(mismatches) == 0 {
		return nil, nil
	}
	var keys []stores.Key
	var askers []int
	differs := make([]bool, len(mismatches))
	for i, m := range mismatches {
		missing, isPart := m.link.leftOut(m.ref, m.joined)
		differs[i] = !isPart
		keys = append(keys, missing...)
		askers = append(askers, slices.Repeat([]int{i}, len(missing))...)
	}
	if err := s.findTargets(ctx, keys, func(i int) { differs[askers[i]] = true }); err != nil {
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

var errUnsavedChild = errs.New(errs.ErrInvalid, "it holds a record that is new or does not refer to this one, and this write would drop that: "+
	"write the entity with Saving, or take the record out")

// requireChildren refuses records that a load of the parent's backref cannot have given.
func (l *link) requireChildren(parent *node, records []mem.Pointer) error {
	keys, err := l.recordKeys(records)
	if err != nil {
		return err
	}
	if slices.Contains(keys, "") {
		return errUnsavedChild
	}
	if l.back.Field == nil {
		return nil
	}
	for _, child := range records {
		ref, err := l.refKeys(child)
		if err != nil {
			return err
		}
		if !slices.Contains(ref, mem.String(parent.key)) {
			return errUnsavedChild
		}
	}
	return nil
}

// unload makes plain fields nil, and lazy ones load again. That stays if the outcome
// is unknown, or a repeated write could take the old records for a change.
func (g *graph) unload(fields []slot) error {
	lazies := map[*link][]mem.Pointer{}
	for _, field := range fields {
		g.remember(field.owner, change{undo: field.link.Snapshot(field.owner), keep: true})
		field.link.Fill(field.owner, nil, deferred.Handle{})
		delete(g.saved, field)
		if field.link.Lazy {
			lazies[field.link] = append(lazies[field.link], field.owner)
		}
	}
	for l, owners := range lazies {
		if err := l.postpone(owners); err != nil {
			return err
		}
	}
	return nil
}

// walk calls visit with each field on the joins' paths from some records, and the
// records in it.
func (js Joins) walk(records []mem.Pointer, visit func(j *join, owner mem.Pointer, related []mem.Pointer, says bool)) {
	for _, j := range js {
		for _, owner := range j.link.owners(records) {
			related, says := j.link.Records(owner)
			visit(j, owner, related, says)
			j.next.walk(related, visit)
		}
	}
}

// loadedBy returns the records that the joins have loaded for the entity at p.
func (js Joins) loadedBy(p mem.Pointer) map[mem.Pointer]bool {
	loaded := map[mem.Pointer]bool{}
	js.walk([]mem.Pointer{p}, func(_ *join, _ mem.Pointer, related []mem.Pointer, _ bool) {
		for _, record := range related {
			loaded[record] = true
		}
	})
	return loaded
}

// reload loads the relations in with that the entity at p lacks, once it is written.
func (w *work) reload(ctx context.Context, p mem.Pointer, with Joins) (err error) {
	if len(with) == 0 {
		return nil
	}
	lacking := map[*join][]mem.Pointer{}
	with.walk([]mem.Pointer{p}, func(j *join, owner mem.Pointer, _ []mem.Pointer, says bool) {
		noChild := j.link.back != nil && !j.link.Many && !j.link.Lazy
		if !says && !noChild {
			lacking[j] = append(lacking[j], owner)
			w.tx.OnDiscard(j.link.Snapshot(owner)) // the owner may outlive this run
		}
	})
	var jobs []*job
	for j, owners := range lacking {
		jobs, err = j.appendJob(jobs, owners)
		if err != nil {
			return err
		}
	}
	return w.db.resolve(ctx, w.joinReader(ctx), jobs)
}
