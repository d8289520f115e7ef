package span

import (
	"slices"

	"github.com/kvmap/kvmap/internal/format/tuple"
)

// Descending returns the set of the elements that [tuple.AppendDescending] makes of a set's values.
func Descending(values Set) Set {
	elements := make(Set, 0, len(values))
	for _, s := range slices.Backward(values) {
		if s.IsPoint {
			elements = append(elements, Point(tuple.AppendDescending(nil, s.Lo)))
			continue
		}
		mirrored := Span{Lo: tuple.DescendingBound(s.Hi), Hi: tuple.DescendingBound(s.Lo)}
		endsBelowAllValues := s.Hi != nil && mirrored.Lo == nil
		if !endsBelowAllValues && !mirrored.empty() {
			elements = append(elements, mirrored)
		}
	}
	return elements
}
