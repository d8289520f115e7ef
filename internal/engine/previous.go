package engine

import (
	"bytes"
	"context"
	"errors"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// reader returns what a write that is being prepared reads its records from. Where
// each gets a commit of its own, no one transaction has room for them.
func (s *saver) reader() txn.Reader {
	if s.apart {
		return txn.Detached(uncached{s.work.db.store})
	}
	return s.work.tx
}

// previous returns the stored records under the nodes' keys, from one request. It
// leaves out those that are damaged, which a write may replace.
func (s *saver) previous(ctx context.Context, nodes []*node) (map[*node]mem.Pointer, error) {
	var asked []*node
	var keys []stores.Key
	seen := map[*node]bool{}
	for _, n := range nodes {
		if !seen[n] && !s.mustBeNew(n) && !n.fit.zeroKey.is(n.key) {
			seen[n] = true
			asked = append(asked, n)
			keys = append(keys, stores.Key{Space: n.fit.Name, Bytes: n.key})
		}
	}
	if len(keys) == 0 {
		return nil, nil
	}
	found := make(map[*node]mem.Pointer, len(keys))
	err := s.reader().Get(ctx, keys, func(i int, e stores.Entry) error {
		o := opener{fit: asked[i].fit}
		err := o.Open(e.Key, e.Value)
		if err == nil {
			found[asked[i]], err = o.Make()
		}
		if errors.Is(err, errs.ErrCorrupt) {
			return nil
		}
		return err
	})
	return found, err
}

// document returns the document of the entity at p.
func (f *fit) document(p mem.Pointer) ([]byte, error) {
	_, document, err := f.converter.Encode(new([]byte), p, true)
	return document, err
}

// equals reports whether a node would be stored as the entity of its type at p.
func (n *node) equals(p mem.Pointer) (bool, error) {
	mine, err := n.fit.document(n.p)
	if err != nil {
		return false, err
	}
	theirs, err := n.fit.document(p)
	return bytes.Equal(mine, theirs), err
}

// mayBeStored reports whether n is a related record of an Insert, with a key of
// the caller's. It is inserted too, unless the store has the same record.
func (s *saver) mayBeStored(n *node) bool { return s.insert && !n.root && !n.generated }

// findKept marks the related records of an Insert that are as stored, so that no
// Validate makes them differ.
func (s *saver) findKept(ctx context.Context) error {
	var related []*node
	for i := range s.nodes {
		if n := &s.nodes[i]; s.mayBeStored(n) && n.validates() {
			related = append(related, n)
		}
	}
	found, err := s.previous(ctx, related)
	if err != nil {
		return err
	}
	for n, old := range found {
		if old != nil {
			n.kept, _ = n.equals(old) // the write reports what cannot be encoded
		}
	}
	return nil
}

// requireSame returns ErrExists unless a related record of an Insert is as stored.
func (n *node) requireSame(old stored) error {
	p := mem.New(n.fit.model.Go)
	if err := n.fit.converter.Decode(new(plan.Decoder), new([]byte), p, old.Record, old.document); err != nil {
		return err
	}
	same, err := n.equals(p)
	if err != nil || same {
		return err
	}
	return errs.New(errs.ErrExists, "it is stored with other values, and Insert replaces no record: "+
		"to refer to it, set only the ref field, and to replace it, use Put")
}
