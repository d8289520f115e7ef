package txn

import (
	"bytes"
	"slices"
	"sort"

	"github.com/kvmap/kvmap/stores"
)

// span is the keys from Start up to, but not including, End. An empty bound is open.
// Its JSON form is stored, as part of a turnEntry.
type span struct {
	Start []byte `json:"start,omitempty"`
	End   []byte `json:"end,omitempty"`
}

// keySpan returns the span that holds just one key.
func keySpan(key []byte) span { return span{Start: key, End: append(slices.Clip(key), 0)} }

func (s span) endsAfter(key []byte) bool { return len(s.End) == 0 || bytes.Compare(s.End, key) > 0 }

// keySet is a set of keys: for each space, spans that are sorted and disjoint.
type keySet map[string][]span

// readsOf returns the keys where a write can make one of the checks fail.
func readsOf(checks ...stores.Check) keySet {
	set := keySet{}
	for _, check := range checks {
		if read, ok := readOf(check); ok {
			set[check.Space] = append(set[check.Space], read)
		}
	}
	return set.normalize()
}

// readOf returns the keys of a check. It reports false for an empty range, and for a
// Present check, which only a delete can fail.
func readOf(check stores.Check) (_ span, ok bool) {
	if check.Kind == stores.Present {
		return span{}, false
	}
	read := keySpan(check.Key)
	if check.Kind == stores.RangeUnchanged {
		read = span{Start: check.Key, End: check.End}
	}
	return read, read.endsAfter(read.Start)
}

// writesOf returns the keys that a commit changes, which include the ends of its logs.
func writesOf(b *stores.Batch) keySet {
	set := keySet{}
	for _, w := range b.Writes {
		set[w.Space] = append(set[w.Space], keySpan(w.Key))
	}
	for _, a := range b.Appends {
		set[a.Log] = append(set[a.Log], keySpan([]byte(stores.LogEndKey)))
	}
	return set.normalize()
}

// normalize sorts each space's spans, and merges those that overlap, in place.
func (k keySet) normalize() keySet {
	for space, spans := range k {
		slices.SortFunc(spans, func(a, b span) int { return bytes.Compare(a.Start, b.Start) })
		merged := spans[:1]
		for _, s := range spans[1:] {
			last := &merged[len(merged)-1]
			switch {
			case !last.endsAfter(s.Start):
				merged = append(merged, s)
			case len(last.End) > 0 && s.endsAfter(last.End):
				last.End = s.End
			}
		}
		k[space] = merged
	}
	return k
}

// union returns a new set with the keys of both.
func (k keySet) union(other keySet) keySet {
	both := keySet{}
	for _, set := range []keySet{k, other} {
		for space, spans := range set {
			both[space] = append(both[space], spans...)
		}
	}
	return both.normalize()
}

func (k keySet) overlaps(other keySet) bool { return k.overlappingSpace(other) != "" }

// overlappingSpace returns a space in which both sets have the same key, or "".
func (k keySet) overlappingSpace(other keySet) string {
	for space, spans := range k {
		if spansOverlap(spans, other[space]) {
			return space
		}
	}
	return ""
}

// spansOverlap searches the longer list for each span of the shorter one.
func spansOverlap(few, many []span) bool {
	if len(few) > len(many) {
		return spansOverlap(many, few)
	}
	for _, s := range few {
		i := sort.Search(len(many), func(i int) bool { return many[i].endsAfter(s.Start) })
		if i < len(many) && s.endsAfter(many[i].Start) {
			return true
		}
	}
	return false
}

// The most spans that coarsen leaves, and the most bytes in each bound.
const (
	maxCoarseSpans = 64
	maxCoarseBound = 128
)

// coarsen returns fewer and shorter spans that cover at least the same keys. It keeps
// a turnEntry small, however much its transaction reads.
func coarsen(spans []span) []span {
	var coarse []span
	groupSize := (len(spans) + maxCoarseSpans - 1) / maxCoarseSpans
	for group := range slices.Chunk(spans, groupSize) {
		start := group[0].Start
		end := group[len(group)-1].End
		coarse = append(coarse, span{Start: start[:min(len(start), maxCoarseBound)], End: roundUp(end)})
	}
	return coarse
}

// roundUp returns an upper bound of at most maxCoarseBound bytes that is not below end.
func roundUp(end []byte) []byte {
	if len(end) <= maxCoarseBound {
		return end
	}
	for i := maxCoarseBound - 1; i >= 0; i-- {
		if end[i] != 0xff {
			return append(end[:i:i], end[i]+1)
		}
	}
	return nil
}
