package planner

import (
	"bytes"
	"slices"

	"github.com/kvmap/kvmap/internal/query/cond"
	"github.com/kvmap/kvmap/internal/query/span"
)

// maxSeparateOperands is the most operands of an Or that are read and tested one by one.
const maxSeparateOperands = 8

// splitOnOr finds a branch for each operand of an Or. Such a union replaces the plan's one
// branch if it is plainly narrower, and is an alternative otherwise.
func (p *Plan) splitOnOr() {
	single := p.Branches[0]
	replaced := false
	for i, pr := range p.Predicates {
		if pr.Op != cond.Or {
			continue
		}
		if len(pr.Operands) == 0 { // Or() matches nothing, so the branch has no spans
			p.Branches = []Branch{{AccessPath: p.Table.Primary(), Exact: true, Lookup: true, inOrder: true}}
			return
		}
		union := p.unionFor(i, &single)
		if union == nil {
			continue
		}
		if allShortLookups(union) {
			p.Branches = union
			return
		}
		hasRanges := slices.ContainsFunc(union, func(b Branch) bool { return b.pointColumns == 0 })
		if !replaced && single.pointColumns == 0 && (!hasRanges || !single.hasRange) {
			p.Branches = union
			replaced = true
		} else if len(p.Alternatives) < maxTerms {
			p.Alternatives = append(p.Alternatives, union)
		}
	}
}

// unionFor returns branches for the operands of the ith predicate, which is an Or. It returns
// nil if an operand narrows no index. single is the best branch without the Or.
func (p *Plan) unionFor(i int, single *Branch) []Branch {
	operands := p.Predicates[i].Operands
	union := make([]Branch, 0, len(operands))
	for _, operand := range operands {
		others := slices.Delete(slices.Clone(p.Predicates), i, i+1)
		b := p.bestIntersection(pointsFirst(cond.AppendAnd(others, operand)))
		if single.isNarrow() && b.readsSameAs(single) {
			b = p.bestIntersection(pointsFirst(cond.AppendAnd(nil, operand)))
			b.Exact = false
		}
		if !b.isNarrow() {
			return nil
		}
		// Only a plan's sole branch is read for its order.
		b.inOrder = false
		b.MergedColumns = 0
		b.orderedColumns = 0
		union = append(union, b)
	}
	if len(union) > maxSeparateOperands {
		return coalesce(union)
	}
	return union
}

func (b *Branch) readsSameAs(other *Branch) bool {
	if b.AccessPath != other.AccessPath || b.termCount() > other.termCount() {
		return false
	}
	return slices.EqualFunc(b.Spans, other.Spans, func(s, t span.Span) bool {
		return bytes.Equal(s.Lo, t.Lo) && bytes.Equal(s.Hi, t.Hi)
	})
}

func (b *Branch) termCount() int {
	if b.Intersection == nil {
		return 1
	}
	return 1 + len(b.Intersection.Others)
}

// coalesce joins the branches that read one access path in the same way. A record that one branch
// finds is looked for in all those before it, so there must be few.
func coalesce(union []Branch) []Branch {
	type kind struct {
		path         *AccessPath
		pointColumns int
		lookup       bool
	}
	var joined []Branch
	places := map[kind]int{}
	for _, terms := range termsOfEach(union) {
		b := terms[0] // an intersection would need requests of its own
		k := kind{path: b.AccessPath, pointColumns: b.pointColumns, lookup: b.Lookup}
		place, known := places[k]
		if !known {
			place = len(joined)
			places[k] = place
			repeats := slices.ContainsFunc(b.columns, func(c cond.Column) bool { return c.Many })
			joined = append(joined, Branch{AccessPath: b.AccessPath, pointColumns: b.pointColumns, Lookup: b.Lookup, Exact: true, Repeats: repeats})
		}
		all := &joined[place]
		all.Spans = append(all.Spans, b.Spans...)
		all.hasRange = all.hasRange || b.hasRange
		all.Exact = all.Exact && b.Exact
	}
	for i := range joined {
		joined[i].Spans = span.Normalize(joined[i].Spans)
	}
	return joined
}

// groupOperands returns predicates with each long Or as a tree, in which a record is tested
// against only the operands that its values are near to.
func groupOperands(predicates []cond.Predicate) []cond.Predicate {
	grouped := predicates
	for i, pr := range predicates {
		if pr.Op != cond.Or || len(pr.Operands) <= maxSeparateOperands {
			continue
		}
		if &grouped[0] == &predicates[0] {
			grouped = slices.Clone(predicates)
		}
		operands := slices.Clone(pr.Operands)
		slices.SortStableFunc(operands, compareOperands)
		grouped[i] = guardedOr(operands)
	}
	return grouped
}

// conjuncts returns the predicates that must all hold for one to hold.
func conjuncts(pr cond.Predicate) []cond.Predicate {
	if pr.Op == cond.And {
		return pr.Operands
	}
	return []cond.Predicate{pr}
}

// compareOperands puts operands with like values next to each other.
func compareOperands(a, b cond.Predicate) int {
	return slices.CompareFunc(conjuncts(a), conjuncts(b), func(x, y cond.Predicate) int {
		return bytes.Compare(lowest(x.Spans), lowest(y.Spans))
	})
}

func lowest(set span.Set) []byte {
	if len(set) == 0 {
		return nil
	}
	return set[0].Lo
}

// guardedOr returns the Or of some operands, behind a leaf for each field that they all restrict.
func guardedOr(operands []cond.Predicate) cond.Predicate {
	if len(operands) > maxSeparateOperands {
		half := len(operands) / 2
		operands = []cond.Predicate{guardedOr(operands[:half]), guardedOr(operands[half:])}
	}
	var guards []cond.Predicate
	for _, leaf := range conjuncts(operands[0]) {
		if leaf.Op != cond.In {
			continue
		}
		if values, shared := valuesAt(operands, leaf); shared {
			guards = append(guards, cond.Predicate{Op: cond.In, Path: leaf.Path, Spans: values})
		}
	}
	return cond.Predicate{Op: cond.And, Operands: append(guards, cond.Predicate{Op: cond.Or, Operands: operands})}
}

// valuesAt returns the values that any operand accepts of a leaf's field, if each restricts it.
func valuesAt(operands []cond.Predicate, leaf cond.Predicate) (values span.Set, shared bool) {
	for _, operand := range operands {
		same := cond.LeafOn(conjuncts(operand), leaf.Path)
		if same == nil {
			return nil, false
		}
		values = append(values, same.Spans...)
	}
	return span.Normalize(values), true
}
