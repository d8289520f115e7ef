package planner

import (
	"slices"

	"github.com/kvmap/kvmap/internal/query/cond"
	"github.com/kvmap/kvmap/internal/query/span"
)

// maxTerms bounds the indexes that join an intersection, and the alternatives of a plan.
const maxTerms = 16

// Intersection narrows a branch on one value of an index to the records that have other entries too.
type Intersection struct {
	// Prefix is the tuple that each entry in the branch's span has before its record key.
	Prefix []byte
	Others []Term
	// predicates hold only for records that have all the entries.
	predicates []cond.Predicate
}

// Term is some values in an index. One that is more than a single value, such as the prefix of
// a word, is applied only if it has few entries, so it leaves the branch inexact.
type Term struct {
	*AccessPath
	Spans span.Set
}

// Accepts reports whether a record in the branch's span is one that the branch is to find.
// A nil Intersection accepts every record.
func (x *Intersection) Accepts(m *cond.Matcher, document []byte) (bool, error) {
	if x == nil {
		return true, nil
	}
	return m.MatchesAll(x.predicates, document)
}

// pointsFirst returns predicates with those on one element of a list ahead of the others,
// since a column is narrowed by the first leaf on it.
func pointsFirst(predicates []cond.Predicate) []cond.Predicate {
	rank := func(pr cond.Predicate) int {
		if pr.Op == cond.In && pr.Path.Many && !IsOneWord(pr.Spans) {
			return 1
		}
		return 0
	}
	byRank := func(a, b cond.Predicate) int { return rank(a) - rank(b) }
	if slices.IsSortedFunc(predicates, byRank) {
		return predicates
	}
	return slices.SortedStableFunc(slices.Values(predicates), byRank)
}

// decides reports whether one of the predicates that the branch was made for holds for every
// record in its spans: it narrows them, or follows from the condition of a partial index.
func (b *Branch) decides(predicates []cond.Predicate, i int) bool {
	pr := &predicates[i]
	if b.isPartial() && cond.Implies(b.Index.Predicates, *pr) {
		return true
	}
	if pr.Op != cond.In {
		return false
	}
	if b.hasWords() {
		return pr.Path.SameValues(b.columns[0].Path) && (IsOneWord(pr.Spans) || b.Repeats && sameSet(pr.Spans, b.Spans))
	}
	if b.restrictsKey && cond.LeafOn(predicates, b.recordKey) == pr {
		return true
	}
	return slices.ContainsFunc(b.columns[:b.restrictedColumns], func(c cond.Column) bool {
		return pr.Path.SameValues(c.Path) && cond.LeafOn(predicates, c.Path) == pr
	})
}

// sameSet reports whether two sets are one slice.
func sameSet(a, b span.Set) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

func (b *Branch) decidesAll(predicates []cond.Predicate) bool {
	for i := range predicates {
		if !b.decides(predicates, i) {
			return false
		}
	}
	return true
}

// coverage tracks which predicates some branches have decided between them.
type coverage struct {
	// predicates begins with those that are still open, and open is their number.
	predicates []cond.Predicate
	open       int
}

func newCoverage(predicates []cond.Predicate) *coverage {
	return &coverage{predicates: predicates, open: len(predicates)}
}

// gains reports whether a branch that was made for c.predicates decides an open one.
func (c *coverage) gains(b *Branch) bool {
	for i := range c.open {
		if b.decides(c.predicates, i) {
			return true
		}
	}
	return false
}

// add closes the predicates that a branch decides. It must have been made for c.predicates.
func (c *coverage) add(b *Branch) {
	var open, closed []cond.Predicate
	for i, pr := range c.predicates {
		if i < c.open && !b.decides(c.predicates, i) {
			open = append(open, pr)
		} else {
			closed = append(closed, pr)
		}
	}
	c.predicates = slices.Concat(open, closed)
	c.open = len(open)
}

// nextBranch returns the best suitable branch that decides an open predicate, and closes that.
func (p *Plan) nextBranch(c *coverage, suitable func(*Branch) bool) (best Branch, found bool) {
	if c.open == 0 {
		return Branch{}, false
	}
	for _, path := range p.Table.paths {
		if cond.LeafOn(c.predicates, path.columns[0].Path) == nil {
			continue
		}
		b, usable := p.branchOn(path, c.predicates)
		if usable && suitable(&b) && c.gains(&b) && (!found || b.score() > best.score()) {
			best = b
			found = true
		}
	}
	if found {
		c.add(&best)
	}
	return best, found
}

// canIntersect reports whether the branch is one run of entries in key order.
func (b *Branch) canIntersect() bool { return len(b.Spans) == 1 && b.spansAreInKeyOrder() }

// bestIntersection is bestBranch, intersected with every other index that has one value for a
// further predicate. It does not matter then which of them is rare.
func (p *Plan) bestIntersection(predicates []cond.Predicate) Branch {
	b := p.bestBranch(predicates)
	if b.Exact || !b.canIntersect() {
		return b
	}
	c := newCoverage(predicates)
	c.add(&b)
	// A term is read within the branch's range of keys, so it may have none of its own.
	suitable := func(other *Branch) bool { return other.canIntersect() && (b.restrictsKey || !other.restrictsKey) }
	for range maxTerms {
		other, found := p.nextBranch(c, suitable)
		if !found {
			break
		}
		if b.Intersection == nil {
			prefix, _ := b.CutValues(b.Spans[0].Lo)
			b.Intersection = &Intersection{Prefix: prefix, predicates: predicates}
		}
		values, _ := other.CutValues(other.Spans[0].Lo)
		b.Intersection.Others = append(b.Intersection.Others, Term{AccessPath: other.AccessPath, Spans: span.Set{span.Point(slices.Clip(values))}})
		if other.Intersection != nil {
			b.Intersection.Others = append(b.Intersection.Others, other.Intersection.Others...)
		}
		b.Exact = c.open == 0
	}
	b.coverage = c
	return b
}

// terms returns a branch for each term of the branch's intersection, or else the branch alone.
func (b *Branch) terms() []Branch {
	terms := []Branch{*b}
	if b.Intersection == nil {
		return terms
	}
	terms[0].Intersection = nil
	terms[0].Exact = false
	for _, term := range b.Intersection.Others {
		if IsOneWord(term.Spans) {
			terms = append(terms, Branch{AccessPath: term.AccessPath, Spans: term.Spans, pointColumns: len(term.columns)})
		}
	}
	return terms
}

// termsOfEach returns the terms of each branch, beginning with those that the fewest branches share.
// A value that many have in common is likely to be a frequent one.
func termsOfEach(branches []Branch) [][]Branch {
	type termID struct{ space, start string }
	id := func(b Branch) termID {
		if len(b.Spans) == 0 {
			return termID{}
		}
		return termID{space: b.Space, start: string(b.Spans[0].Lo)}
	}
	terms := make([][]Branch, len(branches))
	uses := map[termID]int{}
	for i := range branches {
		terms[i] = branches[i].terms()
		for _, term := range terms[i] {
			uses[id(term)]++
		}
	}
	for _, own := range terms {
		slices.SortStableFunc(own, func(a, b Branch) int { return uses[id(a)] - uses[id(b)] })
	}
	return terms
}

// WithoutIntersections returns plans that find the same results, and that one scan can serve
// together. Of an intersection it keeps the term that the plans differ in, as in the key of a join.
func WithoutIntersections(plans []*Plan) []*Plan {
	var places []int
	var branches []Branch
	for i, p := range plans {
		if len(p.Branches) == 1 && p.Branches[0].Intersection != nil {
			places = append(places, i)
			branches = append(branches, p.Branches[0])
		}
	}
	if len(places) < 2 {
		return plans
	}
	plans = slices.Clone(plans)
	for i, terms := range termsOfEach(branches) {
		plans[places[i]] = plans[places[i]].With(terms[:1], nil)
	}
	return plans
}
