package planner

import (
	"slices"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/query/cond"
	"github.com/kvmap/kvmap/internal/query/span"
)

// IsOneWord reports whether a set is one whole word, whose entries are in key order.
func IsOneWord(words span.Set) bool { return len(words) == 1 && words[0].IsPoint }

func (path *AccessPath) hasWords() bool { return path.columns[0].Form == doc.Words }

// branchOnWords is branchOn for an index of words.
func (p *Plan) branchOnWords(path *AccessPath, predicates []cond.Predicate) (b Branch, usable bool) {
	var sets []span.Set
	wholeWords := 0
	for _, pr := range predicates {
		if pr.Op != cond.In || !pr.Path.SameValues(path.columns[0].Path) || !path.canFind(0, pr.Spans) {
			continue
		}
		sets = append(sets, path.stored(0, pr.Spans))
		if IsOneWord(pr.Spans) {
			wholeWords++
		}
	}
	if len(sets) == 0 {
		return Branch{}, false
	}
	slices.SortStableFunc(sets, func(a, b span.Set) int { return narrowness(b) - narrowness(a) })

	b = Branch{AccessPath: path, Spans: sets[0], restrictedColumns: 1, Repeats: wholeWords == 0}
	b.Exact = len(predicates) == max(wholeWords, 1)
	if b.Spans.OnlyPoints() {
		b.pointColumns = 1
	} else {
		b.hasRange = true
	}
	if wholeWords > 0 {
		b.constantColumns = 1
		b.inOrder = p.givesOrder(&b)
	}
	if wholeWords > 0 && len(sets) > 1 {
		b.Intersection = &Intersection{Prefix: sets[0][0].Lo, predicates: predicates}
		for _, words := range sets[1:] {
			b.Intersection.Others = append(b.Intersection.Others, Term{AccessPath: path, Spans: words})
		}
	}
	return b, p.Table.Ordered
}

// narrowness is higher for a set that is likely to have fewer entries: one word, then
// several, and then prefixes by their length.
func narrowness(words span.Set) int {
	const aboveAnyPrefix = 1 << 16
	switch {
	case IsOneWord(words):
		return aboveAnyPrefix + 1
	case words.OnlyPoints():
		return aboveAnyPrefix
	}
	return len(words[0].Lo)
}
