package save

import (
	"context"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/schema"
)

// validates reports whether the write runs a Validate method of the node.
func (n *node) validates() bool {
	return n.binding.Model.Validation != schema.NoValidate && !n.Unchanged
}

// findUnchanged marks the related records of an Insert that are as stored. They are not
// validated, since Validate could make them differ.
func (g *graph) findUnchanged(ctx context.Context) error {
	var related []*node
	for i := range g.nodes {
		if n := &g.nodes[i]; n.Expect == core.NoOtherRecord && n.validates() {
			related = append(related, n)
		}
	}
	stored, err := g.readStored(ctx, related)
	if err != nil {
		return err
	}
	for n, old := range stored {
		n.Unchanged, _ = n.Schema.Equal(n.p, old) // the writer reports what cannot be encoded
	}
	return nil
}

// validateAll checks the nodes' keys, and runs their Validate methods.
func (g *graph) validateAll(ctx context.Context) error {
	originals := g.equalCopies()
	invalid := g.validateEach(ctx)
	// Validate may give each copy another time. They are made equal again after a
	// failure too, so that the write can be repeated.
	for n, original := range originals {
		if err := n.binding.Model.Assign(n.p, original.p); err != nil && invalid == nil {
			invalid = n.fail(err)
		}
	}
	return invalid
}

// equalCopies returns, for each node to validate that equals an earlier one, the first of those.
func (g *graph) equalCopies() map[*node]*node {
	if len(g.edges) == 0 {
		return nil
	}
	counts := map[address]int{}
	for i := range g.nodes {
		if n := &g.nodes[i]; n.validates() {
			counts[n.address()]++
		}
	}
	type content struct {
		model    *schema.Model
		document string
	}
	firsts := map[content]*node{}
	originals := map[*node]*node{}
	for i := range g.nodes {
		n := &g.nodes[i]
		if !n.validates() || counts[n.address()] < 2 {
			continue
		}
		document, err := n.Schema.DocumentOf(n.p)
		if err != nil {
			continue // Validate may yet mend it, and otherwise the writer refuses it
		}
		c := content{n.binding.Model, string(document)}
		if first := firsts[c]; first != nil {
			originals[n] = first
		} else {
			firsts[c] = n
		}
	}
	return originals
}

func (g *graph) validateEach(ctx context.Context) error {
	for i := range g.nodes {
		n := &g.nodes[i]
		if n.hasZeroKey() {
			return n.Schema.FailInKey(nil, errs.New(errs.ErrInvalid, "the key is zero: set it, or tag it auto"))
		}
		if !n.validates() {
			continue
		}
		if err := g.tx.Validate(ctx, n.binding.Model, n.p); err != nil {
			return n.fail(err)
		}
		if !n.Schema.HasKey(n.p, n.Key, &g.scratch) {
			return n.Schema.FailInKey(n.Key, errs.New(errs.ErrInvalid, "Validate changed the key: normalise it before the write"))
		}
	}
	return nil
}
