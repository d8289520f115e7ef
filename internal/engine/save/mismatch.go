package save

import (
	"context"
	"errors"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
)

// A link between records is in two fields: a ref field, and a join or backref field.
// Where those disagree, the one that differs from the stored record is the caller's
// change. The other is outdated, and is brought in line, or else the next write of the
// struct would take it for a change.
//
// reconcile.go does that for the relations that are saved, and outdated.go for the others.

// mismatch is a join or backref field that disagrees with a ref field.
type mismatch struct {
	slot
	// holder has the ref field: the parent of a join, or a child of a backref.
	holder *node
	// ref is the keys in that field, and joined those that the relation asks for.
	ref    keyList
	joined keyList
	// edge is nil if the relation is not saved.
	edge *edge

	// old is the holder's stored record, or nil. For a join, stored is its ref field.
	old    mem.Pointer
	stored storedRefs
}

// addStored sets old and stored in some mismatches, from one request.
func (g *graph) addStored(ctx context.Context, mismatches []mismatch) error {
	if len(mismatches) == 0 {
		return nil
	}
	holders := make([]*node, len(mismatches))
	for i, m := range mismatches {
		holders[i] = m.holder
	}
	records, err := g.readStored(ctx, holders)
	if err != nil {
		return err
	}
	// The owners in one holder's list of structs share their stored values.
	shared := map[slot]storedRefs{}
	for i := range mismatches {
		m := &mismatches[i]
		m.old = records[m.holder]
		if m.link.IsBackref() {
			continue
		}
		whole := slot{m.link, m.holder.p}
		if shared[whole] == nil {
			shared[whole], err = findStoredRefs(m.link, m.holder.p, m.old)
			if err != nil {
				return m.holder.failIn(m.link, err)
			}
		}
		m.stored = shared[whole]
	}
	return nil
}

// joinIsAsStored reports whether a join field holds what the stored record links to.
func (g *graph) joinIsAsStored(ctx context.Context, m mismatch) (bool, error) {
	if m.stored.has(m.joined) {
		return true, nil
	}
	for _, value := range m.stored {
		same, err := g.loadsAs(ctx, m.link, value, m.joined)
		if err != nil || same {
			return same, err
		}
	}
	return false, nil
}

// fail places the error of a mismatch in a node's field. If the holder's version is
// stale, another writer has changed the record that it was compared with. That is an
// ErrConflict instead, which the caller mends by reading again.
func (m mismatch) fail(n *node, err error) error {
	if errors.Is(err, errs.ErrInvalid) {
		if stale := m.holder.Schema.CompareVersions(m.holder.p, m.old); stale != nil {
			return m.holder.fail(stale)
		}
	}
	return n.failIn(m.link, err)
}
