package query

import (
	"bytes"
	"slices"
	"sort"

	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/stores"
)

// span is the tuples from lo up to, but not including, hi. A nil bound is open.
type span struct {
	lo, hi []byte
	// point says that the span is one value: the tuple lo, and every key that begins with it.
	point bool
}

// pointSpan returns the span of one value. It appends to value, so that both bounds
// share its memory if it has spare capacity.
func pointSpan(value []byte) span {
	hi := tuple.AppendAfter(value)
	return span{lo: hi[:len(value):len(value)], hi: slices.Clip(hi), point: true}
}

func (s span) empty() bool { return s.hi != nil && bytes.Compare(s.lo, s.hi) >= 0 }

// endsBefore reports whether s ends before t ends.
func (s span) endsBefore(t span) bool {
	return s.hi != nil && (t.hi == nil || bytes.Compare(s.hi, t.hi) < 0)
}

// precedes reports whether s ends before t starts, or just where it starts.
func (s span) precedes(t span) bool { return s.hi != nil && bytes.Compare(s.hi, t.lo) <= 0 }

// spanSet is a set of tuples, as spans that are sorted and do not overlap.
type spanSet []span

// everything is the set of all tuples. Nobody may change it.
var everything = spanSet{{}}

func (set spanSet) contains(t []byte) bool {
	if len(set) == 1 {
		return stores.Within(t, set[0].lo, set[0].hi)
	}
	i := sort.Search(len(set), func(i int) bool { return bytes.Compare(set[i].lo, t) > 0 })
	return i > 0 && stores.Within(t, set[i-1].lo, set[i-1].hi)
}

func (set spanSet) onlyPoints() bool {
	return !slices.ContainsFunc(set, func(s span) bool { return !s.point })
}

// selective reports whether the set is bounded at one end at least. One that is
// open at both, like that of Ne, usually leaves out too little to be worth an index.
func (set spanSet) selective() bool {
	return len(set) == 0 || set[0].lo != nil || set[len(set)-1].hi != nil
}

// normalize sorts spans and merges those that overlap, in place.
func normalize(spans []span) spanSet {
	slices.SortFunc(spans, func(a, b span) int { return bytes.Compare(a.lo, b.lo) })
	set := spans[:0]
	for _, s := range spans {
		last := len(set) - 1
		switch {
		case last < 0 || set[last].precedes(s):
			set = append(set, s)
		case set[last].endsBefore(s):
			set[last].hi = s.hi
			set[last].point = false
		}
	}
	return set
}

func intersect(a, b spanSet) spanSet {
	var both spanSet
	for len(a) > 0 && len(b) > 0 {
		// Let a[0] be the span that ends first. Nothing after b[0] can overlap it.
		if b[0].endsBefore(a[0]) {
			a, b = b, a
		}
		s := span{lo: a[0].lo, hi: a[0].hi, point: a[0].point || b[0].point}
		if bytes.Compare(b[0].lo, s.lo) > 0 {
			s.lo = b[0].lo
		}
		if !s.empty() {
			both = append(both, s)
		}
		a = a[1:]
	}
	return both
}

func complement(set spanSet) spanSet {
	var gaps spanSet
	var from []byte
	for _, s := range set {
		gap := span{lo: from, hi: s.lo}
		if s.lo != nil && !gap.empty() {
			gaps = append(gaps, gap)
		}
		if s.hi == nil {
			return gaps
		}
		from = s.hi
	}
	return append(gaps, span{lo: from})
}

// crossProduct returns the keys that begin with one of the points and go on with a
// value in next.
func crossProduct(points, next spanSet) spanSet {
	product := make(spanSet, 0, len(points)*len(next))
	for _, p := range points {
		for _, s := range next {
			switch {
			case s.point:
				// s.hi is s.lo and one more byte, which leaves pointSpan its spare capacity.
				value := slices.Concat(p.lo, s.hi)[:len(p.lo)+len(s.lo)]
				product = append(product, pointSpan(value))
			case s.hi == nil:
				product = append(product, span{lo: slices.Concat(p.lo, s.lo), hi: p.hi})
			default:
				product = append(product, span{lo: slices.Concat(p.lo, s.lo), hi: slices.Concat(p.lo, s.hi)})
			}
		}
	}
	return product
}
