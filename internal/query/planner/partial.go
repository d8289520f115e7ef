package planner

import (
	"slices"

	"github.com/kvmap/kvmap/internal/query/cond"
)

func (path *AccessPath) isPartial() bool { return path.Index != nil && path.Index.Partial() }

// hasAllMatches reports whether the path leaves out no record that satisfies predicates.
func (path *AccessPath) hasAllMatches(predicates []cond.Predicate) bool {
	return !path.isPartial() || cond.ImpliesAll(predicates, path.Index.Predicates)
}

// mayUsePartialIndex reports whether the query's values let a partial index serve it.
func (p *Plan) mayUsePartialIndex() bool {
	return slices.ContainsFunc(p.Table.partialPaths, func(path *AccessPath) bool { return path.hasAllMatches(p.Predicates) })
}

// partialGivesResults reports whether the branch is on a partial index, and has just the
// query's results, in their order. No other plan reads less.
func (b *Branch) partialGivesResults() bool { return b.isPartial() && b.Exact && b.inOrder }

// preferPartialToScan replaces a scan of all records with one of a whole partial index. That
// is the last resort, since the index may have nearly every record.
func (p *Plan) preferPartialToScan() {
	scan := &p.Branches[0]
	if len(p.Branches) > 1 || scan.Index != nil || scan.Lookup || scan.isNarrow() {
		return
	}
	for _, path := range p.Table.partialPaths {
		b, _ := p.branchOn(path, p.Predicates)
		if b.AccessPath != nil && (scan.Index == nil || b.score() > scan.score()) {
			*scan = b
		}
	}
}
