package engine

import (
	"bytes"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/deferred"
	"github.com/kvmap/kvmap/internal/mem"
)

// bindLazies points the lazy fields at what is now stored. One that was saved
// stays loaded, and so does any whose keys are as they were.
func (g *graph) bindLazies() error {
	stale := map[*link][]mem.Pointer{}
	var owners []mem.Pointer
	for _, n := range g.nodes {
		for _, l := range n.binding.links {
			if !l.Lazy {
				continue
			}
			owners = l.Owners(owners[:0], n.p)
			for _, owner := range owners {
				current, err := g.isBound(slot{l, owner})
				if err != nil {
					return n.fit.fail(n.key, errs.InField(l.Name, err))
				}
				if !current {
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

var errUnsaved = errs.New(errs.ErrInvalid, "it was Set, and this write would drop that: write the entity with Saving, or set the ref field instead")

// isBound reports whether a lazy field can stay as it is.
func (g *graph) isBound(s slot) (bound bool, err error) {
	switch h := s.link.Handle(s.owner); {
	case h.State == deferred.Assigned && !g.saved[s]:
		return false, errUnsaved
	case h.Group == nil:
		return h.State == deferred.Loaded && !g.saved[s], nil
	case h.Group.Loader != deferred.Loader(s.link) && h.State == deferred.Pending:
		_, loaded := h.Peek()
		return loaded && !g.saved[s] && g.sameNote(s, h), nil
	default:
		return g.sameNote(s, h), nil
	}
}

func (g *graph) sameNote(s slot, h *deferred.Handle) bool {
	var err error
	g.scratch, err = s.link.noted.Append(g.scratch[:0], s.owner)
	return err == nil && bytes.Equal(g.scratch, h.Group.Note(int(h.Index)))
}

func (g *graph) rebind(l *link, owners []mem.Pointer) error {
	group, err := l.group(owners)
	if err != nil {
		return err
	}
	for i, owner := range owners {
		g.remember(owner, change{undo: l.Snapshot(owner)})
		h := deferred.Handle{Group: group, Index: int32(i), State: deferred.Pending}
		var records []mem.Pointer
		if g.saved[slot{l, owner}] {
			records, _ = l.Records(owner)
			h.State = deferred.Loaded
		}
		l.Fill(owner, records, h)
	}
	return nil
}
