package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
)

// spread is a write of several records on a sharded store. It prepares their
// graph as a whole, and commits each on its own, related records first.
type spread struct {
	binding *Binding
	roots   []mem.Pointer
	how     Write
	// written has the structs that an earlier attempt has stored.
	written map[identity]bool
	// count is of the roots that are written, and size of all bytes.
	count, size int

	changes map[mem.Pointer][]change
	// parts are in the order of the graph, and waves in that of the commits.
	parts []*part
	waves [][]*part
}

// change is one that preparing the graph has made to a struct.
type change struct {
	undo func()
	// keep spares it if the commit's outcome is unknown.
	keep bool
}

// part is the nodes that have one key, and so one transaction.
type part struct {
	nodes []node
	// related are the parts that it refers to. Once it is placed, they are those
	// in earlier waves.
	related         []*part
	wave            int
	placing, placed bool

	stored bool
	size   int
	err    error
}

// putApart writes entities, and returns how many it wrote and the bytes it sent.
func (b *Binding) putApart(ctx context.Context, entities []mem.Pointer, how Write) (count, size int, err error) {
	s := spread{binding: b, roots: entities, how: how, written: map[identity]bool{}}
	var failed []*errs.Error
	for range keyAttempts {
		if err := b.db.run(ctx, func(w *work) error { return s.prepare(ctx, w) }); err != nil && failed != nil {
			return s.count, s.size, errors.Join(err, partly(failed))
		} else if err != nil {
			return 0, 0, errs.InRecord(b.name, nil, err)
		}
		failed = s.commit(ctx)
		if !s.needsOtherKeys() {
			break
		}
	}
	return s.count, s.size, partly(failed)
}

// prepare sets keys, ref fields and lazy fields, and plans the commits. It adds
// nothing to its transaction, which is there to undo all that if it fails.
func (s *spread) prepare(ctx context.Context, w *work) error {
	s.changes = map[mem.Pointer][]change{}
	s.parts = nil
	s.waves = nil
	whole := saver{graph: graph{work: w, changes: s.changes}, insert: s.how.Insert, apart: true}
	if err := whole.collect(s.binding, s.roots, s.how.Saving); err != nil {
		return err
	}
	if err := whole.prepare(ctx); err != nil {
		return err
	}
	s.divide(&whole.graph)
	for _, p := range s.parts {
		if err := s.place(p); err != nil {
			return err
		}
	}
	return nil
}

// divide makes parts of the nodes that are not written yet.
func (s *spread) divide(g *graph) {
	byAddress := map[address]*part{}
	of := make([]*part, len(g.nodes))
	for i, n := range g.nodes {
		if s.written[identity{n.binding, n.p}] {
			continue
		}
		of[i] = byAddress[n.address()]
		if of[i] == nil {
			of[i] = new(part)
			byAddress[n.address()] = of[i]
			s.parts = append(s.parts, of[i])
		}
		of[i].nodes = append(of[i].nodes, n)
	}
	for _, e := range g.edges {
		for _, child := range e.children {
			if parent := of[e.parent]; parent != nil && of[child] != nil && of[child] != parent {
				parent.related = append(parent.related, of[child])
			}
		}
	}
}

// place puts a part in the first wave after those of its related parts. In a
// circle, one must go before a record that it refers to. That record cannot have
// a generated key, which may turn out to be another's.
func (s *spread) place(p *part) error {
	if p.placed {
		return nil
	}
	p.placing = true
	var earlier []*part
	for _, related := range p.related {
		if n := related.nodes[0]; related.placing && n.generated {
			return errs.InRecord(n.fit.Name, nil, errs.New(errs.ErrUnsupported,
				"the store is sharded, so new records that refer to each other in a circle need their keys beforehand: put them without Saving, and then link them"))
		} else if related.placing {
			continue
		}
		if err := s.place(related); err != nil {
			return err
		}
		earlier = append(earlier, related)
		p.wave = max(p.wave, related.wave+1)
	}
	if p.wave == len(s.waves) {
		s.waves = append(s.waves, nil)
	}
	p.related = earlier
	p.placing = false
	p.placed = true
	s.waves[p.wave] = append(s.waves[p.wave], p)
	return nil
}

func (s *spread) commit(ctx context.Context) (failed []*errs.Error) {
	defer s.settle() // after a panic too
	var b breaker
	for _, wave := range s.waves {
		concurrently(len(wave), func(i int) {
			p := wave[i]
			p.err = b.try(func() error { return s.write(ctx, p) })
			p.stored = p.err == nil
		})
	}
	var keys explicitKeys
	for _, p := range s.parts {
		if n := p.nodes[0]; !p.stored {
			failed = append(failed, n.fit.failure(n.key, p.err))
		}
		if p.stored || errors.Is(p.err, errs.ErrUnknownOutcome) {
			keys = explicitKeysOf(keys, p.nodes)
		}
	}
	keys.raiseCounters(ctx, s.binding.db)
	return failed
}

func (s *spread) write(ctx context.Context, p *part) error {
	for _, related := range p.related {
		if n := related.nodes[0]; !related.stored {
			return errs.New(errs.ErrSkipped, "not written, since it refers to %s, which failed", n.fit.describe(n.key))
		}
	}
	return s.binding.db.run(ctx, func(w *work) error {
		if _, err := w.use(p.nodes[0].binding); err != nil {
			return err
		}
		one := saver{graph: graph{work: w, nodes: p.nodes}, indexer: indexer{work: w}, insert: s.how.Insert}
		err := one.store(ctx)
		p.size = w.size
		return err
	})
}

// settle notes the structs that are stored, and restores the others.
func (s *spread) settle() {
	for _, p := range s.parts {
		s.size += p.size
		for _, n := range p.nodes {
			if !p.stored {
				s.restore(n, errors.Is(p.err, errs.ErrUnknownOutcome))
			} else if s.written[identity{n.binding, n.p}] = true; n.root {
				s.count++
			}
		}
	}
}

func (s *spread) restore(n node, outcomeUnknown bool) {
	owners := []mem.Pointer{n.p}
	for _, l := range n.binding.links {
		owners = l.Owners(owners, n.p)
	}
	for _, owner := range owners {
		for _, c := range slices.Backward(s.changes[owner]) {
			if !c.keep || !outcomeUnknown {
				c.undo()
			}
		}
		delete(s.changes, owner)
	}
}

// needsOtherKeys reports whether generated keys were taken, and nothing else
// went wrong.
func (s *spread) needsOtherKeys() (taken bool) {
	for _, p := range s.parts {
		if errors.Is(p.err, errKeyTaken) {
			taken = true
		} else if p.err != nil && !errors.Is(p.err, errs.ErrSkipped) {
			return false
		}
	}
	return taken
}
