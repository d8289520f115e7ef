package engine

import (
	"bytes"
	"context"
	"errors"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/schema"
)

// validates reports whether the write runs a Validate method of the node.
func (n *node) validates() bool { return n.fit.model.Validation != schema.NoValidate && !n.kept }

// validateAll checks the nodes' keys, and runs their Validate methods.
func (s *saver) validateAll(ctx context.Context) error {
	originals := s.equalCopies()
	var err error
	for i := range s.nodes {
		if err = s.validate(ctx, &s.nodes[i]); err != nil {
			break
		}
	}
	// Validate may give each copy another time. They are made equal again after a
	// failure too, so that the write can be repeated.
	for n, original := range originals {
		if failed := n.fit.model.Assign(n.p, original.p); failed != nil && err == nil {
			err = n.fit.fail(n.key, failed)
		}
	}
	return err
}

// equalCopies returns, for each node to validate that equals an earlier one, the
// first of those.
func (s *saver) equalCopies() map[*node]*node {
	if len(s.edges) == 0 {
		return nil
	}
	counts := map[address]int{}
	for i := range s.nodes {
		if n := &s.nodes[i]; n.validates() {
			counts[n.address()]++
		}
	}
	type content struct {
		model    *schema.Model
		document string
	}
	firsts := map[content]*node{}
	originals := map[*node]*node{}
	for i := range s.nodes {
		n := &s.nodes[i]
		if !n.validates() || counts[n.address()] < 2 {
			continue
		}
		document, err := n.fit.document(n.p)
		if err != nil {
			continue // Validate may yet mend it, and otherwise the write refuses it
		}
		c := content{n.fit.model, string(document)}
		if first := firsts[c]; first != nil {
			originals[n] = first
		} else {
			firsts[c] = n
		}
	}
	return originals
}

func (s *saver) validate(ctx context.Context, n *node) error {
	f := n.fit
	if f.zeroKey.is(n.key) {
		return errs.InRecord(f.Name, nil, errs.InField(f.model.Key.GoPath, errs.New(errs.ErrInvalid, "the key is zero: set it, or tag it auto")))
	}
	if !n.validates() {
		return nil
	}
	if err := s.callValidate(ctx, n); err != nil {
		return f.fail(n.key, err)
	}
	if key, err := f.appendKeyOf(nil, new([]byte), n.p); err != nil || !bytes.Equal(key, n.key) {
		return f.fail(n.key, errs.InField(f.model.Key.GoPath, errs.New(errs.ErrInvalid, "Validate changed the key: normalise it before the write")))
	}
	return nil
}

// callValidate makes what Validate reads part of the transaction, where that can
// hold more than one record.
func (s *saver) callValidate(ctx context.Context, n *node) error {
	model := n.fit.model
	if model.Validation != schema.ContextValidate || s.work.db.sharded() {
		return model.Validate(ctx, n.p)
	}
	err := s.work.call(ctx, true, func(ctx context.Context) error { return model.Validate(ctx, n.p) })
	if errors.Is(err, errReadOnly) {
		return errs.New(errs.ErrInvalid, "Validate cannot write: put both writes in an Update")
	}
	return err
}
