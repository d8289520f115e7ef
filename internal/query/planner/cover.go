package planner

import (
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/index"
)

// KeyPath returns the path to a record's key.
func (t *Table) KeyPath() *doc.Path { return t.key().Path }

// Cover has the plan read the entries of an index in place of records, if there is one
// that decides every condition and that hasAll accepts. It returns that index, or nil.
func (p *Plan) Cover(hasAll func(*index.Index) bool) *index.Index {
	if !p.Table.Ordered {
		return nil
	}
	var best Branch
	for _, path := range p.Table.paths {
		if path.Index == nil || path.hasWords() {
			continue
		}
		// A branch that narrows nothing is of use here. One that lacks records is not Exact.
		b, _ := p.branchOn(path, p.Predicates)
		if !b.Exact || b.Repeats || b.Intersection != nil || !hasAll(path.Index) {
			continue
		}
		if best.AccessPath == nil || b.score() > best.score() {
			best = b
		}
	}
	if best.AccessPath == nil {
		return nil
	}
	mode := Sorted
	if best.inOrder || p.Spec.AnyOrder && len(p.Order) == 0 {
		mode = Streamed
	}
	if mode == Sorted && p.Mode != Sorted && p.Spec.Limited {
		return nil // a sort would read every entry, where the plan stops at the limit
	}
	p.Branches = []Branch{best}
	p.Mode = mode
	p.Alternatives = nil
	p.OrderedScan = nil
	p.Covered = true
	return best.Index
}
