package save

import (
	"context"
	"errors"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
)

// shardedSave is a write of several records on an unordered store. It prepares their graph
// as a whole, and commits each record on its own, related records first.
type shardedSave struct {
	request Request
	// written has the structs that an earlier attempt has stored.
	written map[identity]bool
	roots   int
	bytes   int

	// These are for one attempt. The parts are in the order of the graph.
	edits   core.EditLog
	parts   []*core.Part
	nodesOf map[*core.Part][]*node
	stages  [][]*core.Part
}

// PerRecord makes the write with a transaction for each record, and may return an
// [errs.PartialError]. It returns how many roots it wrote, and the bytes that it sent.
func (r *Request) PerRecord(ctx context.Context) (roots, bytes int, failed error) {
	db := r.Binding.Handle.DB()
	s := shardedSave{request: *r, written: map[identity]bool{}}
	for range core.KeyAttempts {
		err := db.Run(ctx, func(tx *core.Tx) error { return s.prepare(ctx, tx) })
		if err != nil && failed != nil {
			return s.roots, s.bytes, errors.Join(err, failed)
		}
		if err != nil {
			return 0, 0, errs.InRecord(r.Binding.Name(), nil, err)
		}
		s.commit(ctx, db)
		failed = core.PartialError(s.parts)
		if !s.needsOtherKeys() {
			break
		}
	}
	return s.roots, s.bytes, failed
}

// prepare prepares the structs, and plans the commits. It writes nothing in its
// transaction, which is there to undo the changes to the structs if it fails.
func (s *shardedSave) prepare(ctx context.Context, tx *core.Tx) (err error) {
	s.edits = tx.RecordEdits()
	g := graph{request: s.request, writer: tx.NewWriter(), tx: tx, perRecord: true}
	if err := g.prepare(ctx); err != nil {
		return err
	}
	s.divide(ctx, &g)
	s.stages, err = core.Stages(s.parts)
	return err
}

// divide makes a part for each record that is not written yet.
func (s *shardedSave) divide(ctx context.Context, g *graph) {
	s.parts = nil
	s.nodesOf = map[*core.Part][]*node{}
	byAddress := map[address]*core.Part{}
	partOf := make([]*core.Part, len(g.nodes))
	for i, n := range g.allNodes() {
		if s.written[n.identity()] {
			continue
		}
		part := byAddress[n.address()]
		if part == nil {
			part = s.newPart(ctx, n)
			byAddress[n.address()] = part
		}
		s.nodesOf[part] = append(s.nodesOf[part], n)
		partOf[i] = part
	}
	for _, e := range g.edges {
		parent := partOf[e.parent]
		for _, child := range e.children {
			if related := partOf[child]; parent != nil && related != nil && related != parent {
				parent.After = append(parent.After, related)
			}
		}
	}
}

func (s *shardedSave) newPart(ctx context.Context, first *node) *core.Part {
	part := &core.Part{Record: &first.Mutation}
	part.Write = func(tx *core.Tx) error {
		return tx.WriteOnce(ctx, func(w *core.Writer) error {
			w.KeepTimes = s.request.KeepTimes
			return write(ctx, w, s.nodesOf[part])
		})
	}
	s.parts = append(s.parts, part)
	return part
}

func (s *shardedSave) commit(ctx context.Context, db *core.DB) {
	defer s.noteOutcomes() // after a panic too
	db.CommitParts(ctx, s.stages...)
}

// noteOutcomes counts the structs that are stored, and restores the others.
func (s *shardedSave) noteOutcomes() {
	for _, part := range s.parts {
		s.bytes += part.Bytes
		for _, n := range s.nodesOf[part] {
			if !part.Committed {
				s.restore(n, errors.Is(part.Err, errs.ErrUnknownOutcome))
				continue
			}
			s.written[n.identity()] = true
			if n.root {
				s.roots++
			}
		}
	}
}

// restore undoes the changes to a node's struct, and to the structs inside it.
func (s *shardedSave) restore(n *node, outcomeUnknown bool) {
	structs := []mem.Pointer{n.p}
	for _, l := range n.binding.Links {
		structs = l.Owners(structs, n.p)
	}
	for _, p := range structs {
		s.edits.Undo(p, outcomeUnknown)
	}
}

// needsOtherKeys reports whether generated keys were taken, and nothing else went wrong.
func (s *shardedSave) needsOtherKeys() (taken bool) {
	for _, part := range s.parts {
		if part.KeyWasTaken() {
			taken = true
		} else if part.Err != nil && !errors.Is(part.Err, errs.ErrSkipped) {
			return false
		}
	}
	return taken
}
