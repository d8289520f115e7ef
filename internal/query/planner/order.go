package planner

import (
	"slices"
)

// maxMergedSpans is the most spans to merge in order for a query without a limit. Each chunk
// reads from all of them, so for more a sort costs less.
const maxMergedSpans = 64

// findOrder works out how much of the query's order a branch gives, as it is or with its spans merged.
func (p *Plan) findOrder(b *Branch) {
	b.inOrder = !b.Repeats && p.givesOrder(b)
	if b.inOrder || b.Lookup || b.Index == nil || len(p.Order) == 0 {
		return
	}
	mergeable := 0
	if len(b.Spans) > 1 && (p.Spec.Limited || len(b.Spans) <= maxMergedSpans) {
		mergeable = min(b.pointColumns, len(b.columns)-1)
	}
	// A list's elements are in no order, so its column must be among the merged ones.
	fewest := 0
	for i, c := range b.columns {
		if c.Many && !b.isConstant(i) {
			fewest = i + 1
		}
	}
	for b.MergedColumns = max(fewest, 1); b.MergedColumns <= mergeable; b.MergedColumns++ {
		if p.givesOrder(b) {
			b.inOrder = true
			return
		}
	}
	// Without a limit every record is read anyway, and a scan reads them faster than an index does.
	for b.MergedColumns = fewest; b.MergedColumns <= mergeable && p.Spec.Limited; b.MergedColumns++ {
		for _, backwards := range []bool{false, true} {
			b.orderedColumns = p.columnsInOrder(b, backwards)
			if b.orderedColumns > 0 {
				b.backwards = backwards
				return
			}
		}
	}
	b.MergedColumns = 0
}

// columnsInOrder returns how many leading columns of a branch sort records as the first fields
// of the query's order do. It is 0 if those would be only constant and merged ones.
func (p *Plan) columnsInOrder(b *Branch, backwards bool) int {
	var wanted []scannedScalar
	for _, f := range p.Order {
		wanted = appendScanned(wanted, f.Scalars, f.descending)
	}
	for i, c := range b.columns {
		if b.isConstant(i) && !c.Many {
			wanted = slices.DeleteFunc(wanted, func(s scannedScalar) bool { return slices.Contains(c.Scalars, s.name) })
		}
	}
	n := 0
	for i := range b.columns {
		if b.isConstant(i) || i < b.MergedColumns {
			continue
		}
		given := appendScanned(nil, b.scannedScalars(i), backwards != b.inverted(i))
		if len(given) == 0 || len(given) > len(wanted) || !slices.Equal(given, wanted[:len(given)]) {
			break
		}
		wanted = wanted[len(given):]
		n = i + 1
	}
	return n
}

// GivesPartOfOrder reports whether the branch gives the first fields of the query's order, and not the rest.
func (b *Branch) GivesPartOfOrder() bool { return b.orderedColumns > 0 }

// SortsOnlyTies reports whether a Sorted plan finds records in the order of its first sort
// fields. It can then stop at the last record that ties on those with a result within its limit.
func (p *Plan) SortsOnlyTies() bool {
	return p.Mode == Sorted && len(p.Branches) == 1 && p.Branches[0].GivesPartOfOrder()
}

// TieGroup returns the part of an entry's key that those it ties with share, where SortsOnlyTies holds.
func (p *Plan) TieGroup(entryKey []byte) []byte {
	b := &p.Branches[0]
	ordered, _ := b.CutColumns(b.orderedColumns, entryKey)
	_, group := b.CutColumns(b.MergedColumns, ordered)
	return group
}
