package planner

import (
	"slices"

	"github.com/kvmap/kvmap/internal/query/cond"
	"github.com/kvmap/kvmap/internal/query/span"
)

// Branch is the spans of one access path that may hold results.
type Branch struct {
	*AccessPath
	Spans span.Set
	// Intersection is nil unless the branch is on one of several values whose records are intersected.
	Intersection *Intersection
	// restrictedColumns counts the leading columns that narrow the spans, each by one predicate.
	restrictedColumns int
	// pointColumns counts the leading columns that are restricted to listed values,
	// as by Eq or In.
	pointColumns int
	// constantColumns has a bit for each of those that has just one value.
	constantColumns uint64
	// hasRange says that the column after those is restricted to a selective range.
	hasRange bool
	// Exact says that every record in the spans satisfies all the predicates.
	Exact bool
	// Repeats says that a record may be in the spans more than once, by several
	// elements of a list.
	Repeats bool
	// Lookup says that each span is one whole key, which a get can fetch.
	Lookup bool
	// inOrder says that reading the spans gives the order that the query asks for.
	inOrder bool
	// restrictsKey says that each span goes on, after a value for every column, with a range of record keys.
	restrictsKey bool
	// MergedColumns, unless 0, says that the spans give the order only when their entries are
	// merged by what follows so many leading columns.
	MergedColumns int
	// orderedColumns, unless 0, says that so many leading columns give the first fields of
	// the order and not the rest, in a scan that runs backwards or not.
	orderedColumns int
	backwards      bool
	// coverage, unless nil, has the predicates that the branch and its Intersection leave open.
	coverage *coverage
}

// isNarrow reports whether conditions keep the branch to a part of its access path.
func (b *Branch) isNarrow() bool { return b.pointColumns > 0 || b.hasRange }

func (b *Branch) isConstant(column int) bool { return b.constantColumns&(1<<column) != 0 }

// AllColumnsArePoints reports whether every column is restricted to listed values.
func (b *Branch) AllColumnsArePoints() bool { return b.pointColumns == len(b.columns) }

// LeadsWithValuesOf reports whether the first column is a stored field, and is restricted to listed values.
func (b *Branch) LeadsWithValuesOf(field string) bool {
	return b.pointColumns > 0 && b.columns[0].Name == field
}

// bestBranch returns the branch that is likely to need the least work to find the
// records that satisfy predicates. Failing any other, that is a scan of all records.
func (p *Plan) bestBranch(predicates []cond.Predicate) Branch {
	best := Branch{AccessPath: p.Table.Primary(), Spans: span.Everything, Exact: len(predicates) == 0}
	best.inOrder = p.Table.Ordered && (len(p.Order) == 0 || p.givesOrder(&best))
	for _, path := range p.Table.paths {
		if len(p.Order) == 0 && cond.LeafOn(predicates, path.columns[0].Path) == nil {
			continue // it can help with neither a condition nor an order
		}
		b, usable := p.branchOn(path, predicates)
		if usable && b.score() > best.score() {
			best = b
		}
	}
	return best
}

// score is higher for a better branch. With no statistics to go by, it prefers a
// condition to an order: a scan that only gives the order may pass any number of
// records before the first match.
func (b *Branch) score() int {
	// Each of these outweighs all those before it.
	const (
		needsNoIndex = 1 << iota
		needsNoFilter
		sortsOnlyTies
		needsNoMerge
		needsNoSort
		scansARange
		perPointColumn
		readsOnlyResults = 1 << 15
		needsNoScan      = 1 << 16
	)
	score := b.pointColumns * perPointColumn
	if b.Lookup || len(b.Spans) == 0 {
		score += needsNoScan
	}
	// The condition of a partial index does the work of columns, which the score does not count.
	if b.partialGivesResults() {
		score += readsOnlyResults
	}
	if b.Intersection != nil {
		score += perPointColumn
	}
	if b.hasRange {
		score += scansARange
	}
	if b.inOrder {
		score += needsNoSort
	}
	if b.inOrder && b.MergedColumns == 0 {
		score += needsNoMerge
	}
	if b.GivesPartOfOrder() {
		score += sortsOnlyTies
	}
	if b.Exact {
		score += needsNoFilter
	}
	if b.Index == nil {
		score += needsNoIndex
	}
	return score
}

// branchOn returns the branch that an access path offers for predicates, and whether
// it is of any use.
func (p *Plan) branchOn(path *AccessPath, predicates []cond.Predicate) (b Branch, usable bool) {
	if !path.hasAllMatches(predicates) {
		return Branch{}, false
	}
	if path.hasWords() {
		return p.branchOnWords(path, predicates)
	}
	b = Branch{AccessPath: path, Spans: span.Everything}
	b.restrict(predicates)
	// A record whose list is empty has no entry. So an index on a list finds all the
	// results only if the query asks for some elements.
	if slices.ContainsFunc(path.columns[b.pointColumns:], func(c cond.Column) bool { return c.Many }) {
		return Branch{}, false
	}
	b.Lookup = b.spansAreWholeKeys()
	p.restrictKey(&b, predicates)
	b.Exact = b.decidesAll(predicates)
	p.findOrder(&b)
	if b.Lookup {
		return b, true
	}
	return b, p.Table.Ordered && (b.isNarrow() || b.inOrder || b.GivesPartOfOrder())
}

// maxSpans bounds the number of spans that the values of several columns multiply to.
const maxSpans = 4096

func tooManySpans(a, b span.Set) bool { return len(a)*len(b) > max(maxSpans, len(a), len(b)) }

// restrict narrows the spans column by column, as far as the first that has a range
// or no predicate.
func (b *Branch) restrict(predicates []cond.Predicate) {
	for i := range b.columns {
		c := &b.columns[i]
		leaf := cond.LeafOn(predicates, c.Path)
		if leaf == nil || !b.canFind(i, leaf.Spans) {
			break
		}
		if tooManySpans(b.Spans, leaf.Spans) {
			break
		}
		b.narrow(i, leaf.Spans)
		b.restrictedColumns++
		if !leaf.Spans.OnlyPoints() {
			b.hasRange = leaf.Spans.Selective()
			break
		}
		b.pointColumns++
		if len(leaf.Spans) == 1 {
			b.constantColumns |= 1 << i
		}
		if len(leaf.Spans) > 1 && c.Many {
			b.Repeats = true
		}
	}
}

// restrictKey narrows the spans by a range of record keys, where the entries of each are in key order.
func (p *Plan) restrictKey(b *Branch, predicates []cond.Predicate) {
	key := p.Table.key().Path
	leaf := cond.LeafOn(predicates, key)
	if leaf == nil || !b.spansAreInKeyOrder() || !leaf.Spans.Selective() || leaf.Spans.OnlyPoints() || tooManySpans(b.Spans, leaf.Spans) {
		return
	}
	if slices.ContainsFunc(b.columns, func(c cond.Column) bool { return c.SameValues(key) }) {
		return
	}
	b.Spans = span.CrossProduct(b.Spans, leaf.Spans)
	b.restrictsKey = true
	b.hasRange = true
}

// spansAreInKeyOrder reports whether each span is index entries that differ only in their record keys.
func (b *Branch) spansAreInKeyOrder() bool {
	if b.Index == nil || !b.AllColumnsArePoints() {
		return false
	}
	return !slices.ContainsFunc(b.Spans, func(s span.Span) bool { return b.Index.HasUniqueEntry(s.Lo) })
}

// narrow restricts a column to some values, after all the columns before it.
func (b *Branch) narrow(column int, values span.Set) {
	values = b.stored(column, values)
	if column == 0 {
		b.Spans = values
		return
	}
	b.Spans = span.CrossProduct(b.Spans, values)
}

// spansAreWholeKeys reports whether each span is the key of a record, or of an entry
// in a unique index. Other index entries end with a record key, which is not known.
func (b *Branch) spansAreWholeKeys() bool {
	if !b.AllColumnsArePoints() {
		return false
	}
	return b.Index == nil || !slices.ContainsFunc(b.Spans, func(s span.Span) bool { return !b.Index.HasUniqueEntry(s.Lo) })
}

// givesOrder reports whether a scan of b, in the direction of p.reverse, finds
// records in the query's order.
//
// The scan sorts by the branch's columns and then by the key, and the query by its
// fields and then by the key. This compares the two lists scalar by scalar.
func (p *Plan) givesOrder(b *Branch) bool {
	if len(b.Spans) <= 1 && b.Lookup {
		return true // one record at most
	}
	if len(b.Spans) <= 1 && len(p.Order) == 0 && b.AllColumnsArePoints() {
		return true // the entries for one value are in key order
	}
	// decided has the scalars that cannot reorder records any more: those that are
	// constant, and those that both lists have already sorted by.
	decided := make([]string, 0, 8)
	scanOrder := make([]scannedScalar, 0, 8)
	for i, c := range b.columns {
		if !b.isConstant(i) && i >= b.MergedColumns {
			scanOrder = appendScanned(scanOrder, b.scannedScalars(i), p.Reverse != b.inverted(i))
		} else if b.isConstant(i) && !c.Many {
			decided = append(decided, c.Scalars...)
		}
	}
	key := p.Table.key().Scalars
	scanOrder = appendScanned(scanOrder, key, p.Reverse)

	for i := range len(p.Order) + 1 {
		wanted := p.sortFieldAt(i)
		for _, scalar := range wanted.Scalars {
			if slices.Contains(decided, scalar) {
				continue
			}
			if containsAll(decided, key) {
				return true // no two records tie on the whole key
			}
			for slices.Contains(decided, scanOrder[0].name) { // ends at the latest on a part of the key
				scanOrder = scanOrder[1:]
			}
			if scanOrder[0].name != scalar || scanOrder[0].descending != wanted.descending {
				return false
			}
			decided = append(decided, scalar)
		}
	}
	return true
}

// scannedScalar is a scalar that a scan sorts by.
type scannedScalar struct {
	name       string
	descending bool
}

func appendScanned(order []scannedScalar, names []string, descending bool) []scannedScalar {
	for _, name := range names {
		order = append(order, scannedScalar{name: name, descending: descending})
	}
	return order
}

// sortFieldAt returns the ith field of the order, or after the last one the key,
// which breaks ties.
func (p *Plan) sortFieldAt(i int) SortField {
	if i < len(p.Order) {
		return p.Order[i]
	}
	return SortField{Column: p.Table.key(), descending: p.Reverse}
}

func containsAll(set, names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(set, name) })
}
