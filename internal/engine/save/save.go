// Package save turns the structs of a write, and the related ones that Saving reaches,
// into mutations for the one writer.
//
// It first makes the structs what is to be stored: it assigns keys, sets ref fields to
// match the relations, and runs Validate. If the write fails, those changes are undone.
package save

import (
	"context"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/join"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
)

// Request is one write of some structs.
type Request struct {
	Binding *join.Binding
	// Roots are the structs that the caller named.
	Roots  []mem.Pointer
	Saving join.Tree
	// Insert refuses to replace a record, related ones included.
	Insert bool
	// KeepTimes is as in [core.Writer].
	KeepTimes bool
	// Loaded is nil unless the write is a Modify. It has the records that With loaded.
	Loaded map[mem.Pointer]bool
}

// InTx makes the write in a transaction, all or nothing.
func (r *Request) InTx(ctx context.Context, tx *core.Tx) error {
	err := tx.Write(ctx, func(w *core.Writer) error {
		w.KeepTimes = r.KeepTimes
		g := graph{request: *r, writer: w, tx: tx}
		if err := g.prepare(ctx); err != nil {
			return err
		}
		if len(g.edges) == 0 { // only roots, so there are no copies
			return w.Apply(ctx, g.mutations...)
		}
		return write(ctx, w, g.allNodes())
	})
	return errs.InRecord(r.Binding.Name(), nil, err)
}

// prepare builds the graph, and makes its structs what is to be stored, but for their versions.
func (g *graph) prepare(ctx context.Context) error {
	if err := g.collect(); err != nil {
		return err
	}
	if err := g.writer.AssignKeys(ctx, g.mutations...); err != nil {
		return err
	}
	if err := g.reconcileEdges(ctx); err != nil {
		return err
	}
	if err := g.setRefs(); err != nil {
		return err
	}
	if err := g.findUnchanged(ctx); err != nil {
		return err
	}
	if err := g.validateAll(ctx); err != nil {
		return err
	}
	if err := g.checkRelations(ctx); err != nil {
		return err
	}
	return g.bindLazyFields()
}

// write applies the nodes in order. Roots with one key count as successive writes.
// Related structs with one key are copies of a record, which must agree.
func write(ctx context.Context, w *core.Writer, nodes []*node) error {
	type copied struct{ duplicate, original *node }
	var copies []copied
	mutations := make([]*core.Mutation, 0, len(nodes))
	written := make(map[address]*node, len(nodes))
	for _, n := range nodes {
		if original := written[n.address()]; original != nil && !n.root {
			copies = append(copies, copied{n, original})
			continue
		}
		written[n.address()] = n
		mutations = append(mutations, &n.Mutation)
	}
	if err := w.Apply(ctx, mutations...); err != nil {
		return err
	}
	for _, c := range copies {
		if err := matchCopy(w.Tx(), c.duplicate, c.original); err != nil {
			return c.duplicate.fail(err)
		}
	}
	return nil
}

// matchCopy treats a node as written, if it is a copy of one that has been.
func matchCopy(tx *core.Tx, n, original *node) error {
	if !original.Unchanged {
		undo, err := core.AdvanceVersion(n.Schema, n.p)
		if err != nil {
			return err
		}
		if undo != nil {
			tx.Remember(n.p, core.Edit{Undo: undo})
		}
		times, err := original.Schema.TimesOf(original.p, n.Schema)
		if err != nil {
			return err
		}
		if err := tx.SetManaged(n.p, times); err != nil {
			return err
		}
	}
	// The two may be of different Go types.
	document, err := n.Schema.DocumentOf(n.p)
	if err != nil {
		return err
	}
	written, err := original.Schema.DocumentOf(original.p)
	if err != nil {
		return err
	}
	if string(document) != string(written) {
		return errs.New(errs.ErrInvalid, "the write has two copies of this record that differ: make them agree, or share one pointer")
	}
	return nil
}
