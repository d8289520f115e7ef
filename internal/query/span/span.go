// Package span has sets of ranges of encoded tuples. One set serves both as the keys to
// scan in an index, and as the values that a condition accepts.
package span

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/stores"
)

// Span is the tuples from lo up to, but not including, hi. A nil bound is open.
type Span struct {
	Lo, Hi []byte
	// IsPoint says that the span is one value: the tuple lo, and every key that begins with it.
	IsPoint bool
}

// Point returns the span of one value. It appends to value, so that both bounds
// share its memory if it has spare capacity.
func Point(value []byte) Span {
	hi := tuple.AppendAfter(value)
	return Span{Lo: hi[:len(value):len(value)], Hi: slices.Clip(hi), IsPoint: true}
}

func (s Span) empty() bool { return s.Hi != nil && bytes.Compare(s.Lo, s.Hi) >= 0 }

// endsBefore reports whether s ends before t ends.
func (s Span) endsBefore(t Span) bool {
	return s.Hi != nil && (t.Hi == nil || bytes.Compare(s.Hi, t.Hi) < 0)
}

// precedes reports whether s ends before t starts, or just where it starts.
func (s Span) precedes(t Span) bool { return s.Hi != nil && bytes.Compare(s.Hi, t.Lo) <= 0 }

// Set is a set of tuples, as spans that are sorted and do not overlap.
type Set []Span

// Everything is the set of all tuples. Nobody may change it.
var Everything = Set{{}}

// Contains reports whether a tuple is in the set.
func (set Set) Contains(t []byte) bool {
	if len(set) == 1 {
		s := &set[0]
		if s.IsPoint && len(t) <= len(s.Lo) {
			return bytes.Equal(t, s.Lo)
		}
		return stores.Within(t, s.Lo, s.Hi)
	}
	i := sort.Search(len(set), func(i int) bool { return bytes.Compare(set[i].Lo, t) > 0 })
	return i > 0 && stores.Within(t, set[i-1].Lo, set[i-1].Hi)
}

// OnlyPoints reports whether each span is one value.
func (set Set) OnlyPoints() bool {
	return !slices.ContainsFunc(set, func(s Span) bool { return !s.IsPoint })
}

// Selective reports whether the set is bounded at one end at least. One that is
// open at both, like that of Ne, usually leaves out too little to be worth an index.
func (set Set) Selective() bool {
	return len(set) == 0 || set[0].Lo != nil || set[len(set)-1].Hi != nil
}

// Normalize sorts spans and merges those that overlap, in place.
func Normalize(spans []Span) Set {
	slices.SortFunc(spans, func(a, b Span) int { return bytes.Compare(a.Lo, b.Lo) })
	set := spans[:0]
	for _, s := range spans {
		last := len(set) - 1
		switch {
		case last < 0 || set[last].precedes(s):
			set = append(set, s)
		case set[last].endsBefore(s):
			set[last].Hi = s.Hi
			set[last].IsPoint = false
		}
	}
	return set
}

// Intersect returns the tuples that are in both sets.
func Intersect(a, b Set) Set {
	var both Set
	for len(a) > 0 && len(b) > 0 {
		// Let a[0] be the span that ends first. Nothing after b[0] can overlap it.
		if b[0].endsBefore(a[0]) {
			a, b = b, a
		}
		s := Span{Lo: a[0].Lo, Hi: a[0].Hi, IsPoint: a[0].IsPoint || b[0].IsPoint}
		if bytes.Compare(b[0].Lo, s.Lo) > 0 {
			s.Lo = b[0].Lo
		}
		if !s.empty() {
			both = append(both, s)
		}
		a = a[1:]
	}
	return both
}

// Complement returns the tuples that are not in a set.
func Complement(set Set) Set {
	var gaps Set
	var from []byte
	for _, s := range set {
		gap := Span{Lo: from, Hi: s.Lo}
		if s.Lo != nil && !gap.empty() {
			gaps = append(gaps, gap)
		}
		if s.Hi == nil {
			return gaps
		}
		from = s.Hi
	}
	return append(gaps, Span{Lo: from})
}

// CrossProduct returns the keys that begin with one of the points and go on with a
// value in next.
func CrossProduct(points, next Set) Set {
	product := make(Set, 0, len(points)*len(next))
	for _, p := range points {
		for _, s := range next {
			switch {
			case s.IsPoint:
				// s.hi is s.lo and one more byte, which leaves Point its spare capacity.
				value := slices.Concat(p.Lo, s.Hi)[:len(p.Lo)+len(s.Lo)]
				product = append(product, Point(value))
			case s.Hi == nil:
				product = append(product, Span{Lo: slices.Concat(p.Lo, s.Lo), Hi: p.Hi})
			default:
				product = append(product, Span{Lo: slices.Concat(p.Lo, s.Lo), Hi: slices.Concat(p.Lo, s.Hi)})
			}
		}
	}
	return product
}

// Midpoint returns a key about halfway between lo and a greater hi, taking them as
// fractions. It returns nil if they are too close.
func Midpoint(lo, hi []byte) []byte {
	common := 0
	for common < min(len(lo), len(hi)) && lo[common] == hi[common] {
		common++
	}
	from := leadingWord(lo[common:])
	to := leadingWord(hi[common:])
	if to <= from || to-from < 2 {
		return nil
	}
	return binary.BigEndian.AppendUint64(slices.Clone(lo[:common]), from+(to-from)/2)
}

// leadingWord returns the first 8 bytes of b, padded with zeros, as a number.
func leadingWord(b []byte) uint64 {
	var word [8]byte
	copy(word[:], b)
	return binary.BigEndian.Uint64(word[:])
}
