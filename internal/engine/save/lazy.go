package save

import (
	"bytes"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/join"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/deferred"
	"github.com/kvmap/kvmap/internal/mem"
)

// bindLazyFields points the lazy fields at what is now stored. One that was saved stays
// loaded, and so does any whose keys are as they were.
func (g *graph) bindLazyFields() error {
	stale := map[*join.Link][]mem.Pointer{}
	var owners []mem.Pointer
	for i := range g.nodes {
		n := &g.nodes[i]
		for _, l := range n.binding.Links {
			if !l.Lazy {
				continue
			}
			owners = l.Owners(owners[:0], n.p)
			for _, owner := range owners {
				field := slot{l, owner}
				if field.assigned() && !g.saved[field] {
					return n.failIn(l, errUnsavedLazy)
				}
				if !g.isCurrent(field) {
					stale[l] = append(stale[l], owner)
				}
			}
		}
	}
	for l, owners := range stale {
		if err := g.rebind(l, owners); err != nil {
			return err
		}
	}
	return nil
}

var errUnsavedLazy = errs.New(errs.ErrInvalid,
	"it was Set, and this write would drop that: write the entity with Saving, or set the ref field instead")

// isCurrent reports whether a lazy field can stay as it is.
func (g *graph) isCurrent(field slot) bool {
	handle := field.link.Handle(field.owner)
	if handle.Group == nil {
		return handle.State == deferred.Loaded && !g.saved[field]
	}
	// One that was read through another DB or type must not go on to load through that.
	if handle.Group.Loader != deferred.Loader(field.link) && handle.State == deferred.Pending {
		if _, loaded := handle.Peek(); !loaded || g.saved[field] {
			return false
		}
	}
	return g.hasSameLookup(field, handle)
}

// hasSameLookup reports whether a field's owner has the keys that its handle loads by.
func (g *graph) hasSameLookup(field slot, handle *deferred.Handle) bool {
	lookup, err := field.link.Lookup.Append(g.scratch[:0], field.owner)
	if err != nil {
		return false // rebind reports it
	}
	g.scratch = lookup
	return bytes.Equal(lookup, handle.Group.Lookup(int(handle.Index)))
}

// rebind makes one group of some owners' lazy fields.
func (g *graph) rebind(l *join.Link, owners []mem.Pointer) error {
	group, err := l.NewGroup(owners)
	if err != nil {
		return err
	}
	for i, owner := range owners {
		g.tx.Remember(owner, core.Edit{Undo: l.Snapshot(owner)})
		handle := deferred.Handle{Group: group, Index: int32(i), State: deferred.Pending}
		var records []mem.Pointer
		if g.saved[slot{l, owner}] {
			records, _ = l.Records(owner)
			handle.State = deferred.Loaded
		}
		l.Fill(owner, records, handle)
	}
	return nil
}
