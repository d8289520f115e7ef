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
	// point says that it is the one value lo, and whatever follows that in a key.
	point bool
}

// pointSpan returns the span of one value, which may grow in place.
func pointSpan(value []byte) span {
	hi := tuple.AppendAfter(value)
	return span{lo: hi[:len(value):len(value)], hi: slices.Clip(hi), point: true}
}

func (s span) empty() bool { return s.hi != nil && bytes.Compare(s.lo, s.hi) >= 0 }

// endsBefore reports whether s ends before t does.
func (s span) endsBefore(t span) bool {
	return s.hi != nil && (t.hi == nil || bytes.Compare(s.hi, t.hi) < 0)
}

// spans is a set of tuples: spans in order that do not overlap.
type spans []span

func (ss spans) contain(t []byte) bool {
	if len(ss) == 1 {
		return stores.Within(t, ss[0].lo, ss[0].hi)
	}
	i := sort.Search(len(ss), func(i int) bool { return bytes.Compare(ss[i].lo, t) > 0 })
	return i > 0 && stores.Within(t, ss[i-1].lo, ss[i-1].hi)
}

func (ss spans) points() bool {
	return !slices.ContainsFunc(ss, func(s span) bool { return !s.point })
}

// narrow reports whether the set leaves out more than a few values, as Ne does.
func (ss spans) narrow() bool { return len(ss) == 0 || ss[0].lo != nil || ss[len(ss)-1].hi != nil }

// unite makes a set of spans that may overlap, in place.
func unite(ss spans) spans {
	slices.SortFunc(ss, func(a, b span) int { return bytes.Compare(a.lo, b.lo) })
	united := ss[:0]
	for _, s := range ss {
		n := len(united) - 1
		switch {
		case n < 0 || united[n].hi != nil && bytes.Compare(united[n].hi, s.lo) <= 0:
			united = append(united, s)
		case united[n].endsBefore(s):
			united[n].hi = s.hi
			united[n].point = false
		}
	}
	return united
}

func intersect(a, b spans) (both spans) {
	for len(a) > 0 && len(b) > 0 {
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

func complement(ss spans) (rest spans) {
	var from []byte
	for _, s := range ss {
		if gap := (span{lo: from, hi: s.lo}); s.lo != nil && !gap.empty() {
			rest = append(rest, gap)
		}
		from = s.hi
		if from == nil {
			return rest
		}
	}
	return append(rest, span{lo: from})
}

// extend returns the keys that begin with one of the points and go on with a
// value in next.
func extend(points, next spans) spans {
	product := make(spans, 0, len(points)*len(next))
	for _, p := range points {
		for _, s := range next {
			switch {
			case s.point:
				product = append(product, pointSpan(slices.Concat(p.lo, s.hi)[:len(p.lo)+len(s.lo)]))
			case s.hi == nil:
				product = append(product, span{lo: slices.Concat(p.lo, s.lo), hi: p.hi})
			default:
				product = append(product, span{lo: slices.Concat(p.lo, s.lo), hi: slices.Concat(p.lo, s.hi)})
			}
		}
	}
	return product
}
