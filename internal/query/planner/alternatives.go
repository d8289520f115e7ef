package planner

import (
	"slices"
)

// maxShortLookup is the most keys that are fetched without a look at other indexes.
const maxShortLookup = 64

func (b *Branch) isShortLookup() bool {
	return len(b.Spans) == 0 || b.Lookup && len(b.Spans) <= maxShortLookup
}

func allShortLookups(branches []Branch) bool {
	return !slices.ContainsFunc(branches, func(b Branch) bool { return !b.isShortLookup() })
}

// HasAlternatives reports whether a cursor may find a cheaper way than the plan's branches.
func (p *Plan) HasAlternatives() bool { return len(p.Alternatives) > 0 || p.OrderedScan != nil }

// findAlternatives adds a branch for each predicate that an index could serve, and the plan leaves
// to the filter. first is the best single branch, which a union may have replaced.
func (p *Plan) findAlternatives(first *Branch) {
	if !p.Table.Ordered || allShortLookups(p.Branches) {
		p.Alternatives = nil
		return
	}
	if first.isNarrow() && (len(p.Branches) > 1 || !p.Branches[0].readsSameAs(first)) {
		p.Alternatives = append(p.Alternatives, []Branch{*first})
	}
	if !first.Exact {
		c := first.coverage
		if c == nil {
			c = newCoverage(pointsFirst(p.Predicates))
			c.add(first)
		}
		for len(p.Alternatives) < maxTerms {
			b, found := p.nextBranch(c, (*Branch).isNarrow)
			if !found {
				break
			}
			p.Alternatives = append(p.Alternatives, []Branch{b})
		}
	}
	if p.Mode == Sorted && p.Spec.Limited && !p.SortsOnlyTies() {
		p.findOrderedScan()
	}
}

// findOrderedScan looks for the best branch that gives the order or its first fields, however wide it is.
func (p *Plan) findOrderedScan() {
	for _, path := range p.Table.paths {
		b, usable := p.branchOn(path, p.Predicates)
		if usable && (b.inOrder || b.GivesPartOfOrder()) && (p.OrderedScan == nil || b.score() > p.OrderedScan.score()) {
			p.OrderedScan = new(b)
		}
	}
}

// With returns a plan for the same query that reads other branches, and has no alternatives. It
// gives the results that follow a position, or with nil those that p does. It shares p's memory.
func (p *Plan) With(branches []Branch, after []byte) *Plan {
	other := &Plan{Table: p.Table, Spec: p.Spec, Predicates: p.Predicates, Order: p.Order, Reverse: p.Reverse, written: p.written}
	other.Branches = slices.Clone(branches)
	other.Mode = other.chooseMode()
	if after == nil {
		after = p.after
	}
	if after != nil {
		other.seek(after, other.splitPosition(after))
	}
	return other
}

// AvoidRepeats changes the plan's mode so that MayRepeatAfterWrite does not hold.
func (p *Plan) AvoidRepeats() {
	if !p.MayRepeatAfterWrite() {
		return
	}
	p.Mode = Sorted
	if p.wantsKeyOrder() && p.Branches[0].MergedColumns == 0 {
		p.Mode = Merged
	}
}

// SortAll makes the plan read all of its candidates, and sort them.
func (p *Plan) SortAll() {
	p.Mode = Sorted
	p.Branches[0].orderedColumns = 0
}

// Measures returns plans that only serve to count entries. Reading some branches costs about as much
// as the shortest of them, since an intersection follows its rarest term.
func (p *Plan) Measures(branches []Branch) []*Plan {
	terms := termsOfEach(branches)
	var measures []*Plan
	for n := range len(slices.MaxFunc(terms, func(a, b []Branch) int { return len(a) - len(b) })) {
		union := make([]Branch, len(terms))
		for i, own := range terms {
			union[i] = own[min(n, len(own)-1)]
		}
		measures = append(measures, &Plan{Table: p.Table, Branches: union})
	}
	return measures
}
