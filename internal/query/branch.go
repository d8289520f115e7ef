package query

import (
	"slices"
)

// branch is the spans of one access path that may hold results.
type branch struct {
	*accessPath
	spans spanSet
	// pointColumns counts the leading columns that are restricted to listed values,
	// as by Eq or In.
	pointColumns int
	// constantColumns has a bit for each of those that has just one value.
	constantColumns uint64
	// hasRange says that the column after those is restricted to a selective range.
	hasRange bool
	// exact says that every record in the spans satisfies all the predicates.
	exact bool
	// repeats says that a record may be in the spans more than once, by several
	// elements of a list.
	repeats bool
	// lookup says that each span is one whole key, which a get can fetch.
	lookup bool
	// inOrder says that reading the spans gives the order that the query asks for.
	inOrder bool
}

func (b *branch) isConstant(column int) bool { return b.constantColumns&(1<<column) != 0 }

func (b *branch) allColumnsArePoints() bool { return b.pointColumns == len(b.columns) }

// bestBranch returns the branch that is likely to need the least work to find the
// records that satisfy predicates. Failing any other, that is a scan of all records.
func (p *Plan) bestBranch(predicates []predicate) branch {
	best := branch{accessPath: p.table.primary(), spans: everything, exact: len(predicates) == 0}
	best.inOrder = p.table.ordered && (len(p.order) == 0 || p.givesOrder(&best))
	for _, path := range p.table.paths {
		if len(p.order) == 0 && leafOn(predicates, path.columns[0].Path) == nil {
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
func (b *branch) score() int {
	// Each of these outweighs all those before it.
	const (
		needsNoIndex = 1 << iota
		needsNoFilter
		needsNoSort
		scansARange
		perPointColumn
		needsNoScan = 1 << 16
	)
	score := b.pointColumns * perPointColumn
	if b.lookup || len(b.spans) == 0 {
		score += needsNoScan
	}
	if b.hasRange {
		score += scansARange
	}
	if b.inOrder {
		score += needsNoSort
	}
	if b.exact {
		score += needsNoFilter
	}
	if b.index == nil {
		score += needsNoIndex
	}
	return score
}

// branchOn returns the branch that an access path offers for predicates, and whether
// it is of any use.
func (p *Plan) branchOn(path *accessPath, predicates []predicate) (b branch, usable bool) {
	b = branch{accessPath: path, spans: everything}
	used := b.restrict(predicates)
	// A record whose list is empty has no entry. So an index on a list finds all the
	// results only if the query asks for some elements.
	if slices.ContainsFunc(path.columns[b.pointColumns:], func(c column) bool { return c.Many }) {
		return branch{}, false
	}
	b.exact = used == len(predicates)
	b.lookup = b.spansAreWholeKeys()
	b.inOrder = !b.repeats && p.givesOrder(&b)
	if b.lookup {
		return b, true
	}
	return b, p.table.ordered && (b.pointColumns > 0 || b.hasRange || b.inOrder)
}

// maxSpans bounds the number of spans that the values of several columns multiply to.
const maxSpans = 4096

// restrict narrows the spans column by column, as far as the first that has a range
// or no predicate. It returns how many predicates it used.
func (b *branch) restrict(predicates []predicate) (used int) {
	for i := range b.columns {
		c := &b.columns[i]
		leaf := leafOn(predicates, c.Path)
		if leaf == nil {
			break
		}
		if i == 0 {
			b.spans = leaf.spans
		} else {
			if len(b.spans)*len(leaf.spans) > max(maxSpans, len(b.spans), len(leaf.spans)) {
				break
			}
			b.spans = crossProduct(b.spans, leaf.spans)
		}
		used++
		if !leaf.spans.onlyPoints() {
			b.hasRange = leaf.spans.selective()
			break
		}
		b.pointColumns++
		if len(leaf.spans) == 1 {
			b.constantColumns |= 1 << i
		}
		if len(leaf.spans) > 1 && c.Many {
			b.repeats = true
		}
	}
	return used
}

// spansAreWholeKeys reports whether each span is the key of a record, or of an entry
// in a unique index. Other index entries end with a record key, which is not known.
func (b *branch) spansAreWholeKeys() bool {
	if !b.allColumnsArePoints() {
		return false
	}
	return b.index == nil || !slices.ContainsFunc(b.spans, func(s span) bool { return !b.index.HasUniqueEntry(s.lo) })
}

// givesOrder reports whether a scan of b, in the direction of p.reverse, finds
// records in the query's order.
//
// The scan sorts by the branch's columns and then by the key, and the query by its
// fields and then by the key. This compares the two lists scalar by scalar.
func (p *Plan) givesOrder(b *branch) bool {
	if len(b.spans) <= 1 && b.lookup {
		return true // one record at most
	}
	if len(b.spans) <= 1 && len(p.order) == 0 && b.allColumnsArePoints() {
		return true // the entries for one value are in key order
	}
	// decided has the scalars that cannot reorder records any more: those that are
	// constant, and those that both lists have already sorted by.
	decided := make([]string, 0, 8)
	scanOrder := make([]string, 0, 8)
	for i, c := range b.columns {
		if !b.isConstant(i) {
			scanOrder = append(scanOrder, c.scalars...)
		} else if !c.Many {
			decided = append(decided, c.scalars...)
		}
	}
	key := p.table.key().scalars
	scanOrder = append(scanOrder, key...)

	for i := range len(p.order) + 1 {
		wanted := p.sortFieldAt(i)
		for _, scalar := range wanted.scalars {
			if slices.Contains(decided, scalar) {
				continue
			}
			if containsAll(decided, key) {
				return true // no two records tie on the whole key
			}
			for slices.Contains(decided, scanOrder[0]) { // ends at the latest on a part of the key
				scanOrder = scanOrder[1:]
			}
			if scanOrder[0] != scalar || wanted.descending != p.reverse {
				return false
			}
			decided = append(decided, scalar)
		}
	}
	return true
}

// sortFieldAt returns the ith field of the order, or after the last one the key,
// which breaks ties.
func (p *Plan) sortFieldAt(i int) sortField {
	if i < len(p.order) {
		return p.order[i]
	}
	return sortField{column: p.table.key(), descending: p.reverse}
}

func containsAll(set, names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(set, name) })
}

// splitOnOr replaces the plan's one branch with a branch for each operand of an Or,
// if each of those is narrower than it.
func (p *Plan) splitOnOr() {
	for i, pr := range p.predicates {
		if pr.op != Or {
			continue
		}
		if len(pr.operands) == 0 { // Or() matches nothing, so the branch has no spans
			p.branches[0] = branch{accessPath: p.table.primary(), exact: true, lookup: true, inOrder: true}
			return
		}
		if union := p.unionFor(i); union != nil {
			p.branches = union
			return
		}
	}
}

// unionFor returns a branch for each operand of the ith predicate, which is an Or.
// It returns nil if one of them would be no narrower than the plan's present branch.
func (p *Plan) unionFor(i int) []branch {
	operands := p.predicates[i].operands
	union := make([]branch, 0, len(operands))
	for _, operand := range operands {
		others := slices.Delete(slices.Clone(p.predicates), i, i+1)
		b := p.bestBranch(appendAnd(others, operand))
		narrower := b.pointColumns > 0 || b.hasRange && !p.branches[0].hasRange
		if !narrower {
			return nil
		}
		union = append(union, b)
	}
	return union
}
