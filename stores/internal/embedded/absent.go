package embedded

import (
	"bytes"
	"slices"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/check"
)

const (
	// minSpanKeys is the count of keys from which one seek is worth trying before their lookups.
	minSpanKeys = 64
	// maxSpans bounds the search among a commit's spaces.
	maxSpans = 16
)

// span is the range of the keys that a commit checks to be absent from one space.
type span struct {
	space       string
	first, last []byte
	keys        int
}

// checkAll is [check.All]. Where many keys must be absent and the store has nothing from the first
// to the last of them, as when ascending keys are inserted, one seek stands for their lookups.
func (v *view) checkAll(checks []stores.Check) error {
	if len(checks) < minSpanKeys {
		return check.All(v, checks)
	}
	empty := slices.DeleteFunc(absentSpans(checks), func(s span) bool { return s.keys < minSpanKeys || !v.isEmpty(s) })
	return check.All(viewWithGaps{view: v, empty: empty}, checks)
}

func absentSpans(checks []stores.Check) (spans []span) {
	for i := range checks {
		c := &checks[i]
		if c.Kind != stores.Absent {
			continue
		}
		at := slices.IndexFunc(spans, func(s span) bool { return s.space == c.Space })
		if at >= 0 {
			spans[at].include(c.Key)
		} else if len(spans) < maxSpans {
			spans = append(spans, span{space: c.Space, first: c.Key, last: c.Key, keys: 1})
		}
	}
	return spans
}

func (s *span) include(key []byte) {
	s.keys++
	if bytes.Compare(key, s.last) > 0 {
		s.last = key
	} else if bytes.Compare(key, s.first) < 0 {
		s.first = key
	}
}

func (s *span) has(space string, key []byte) bool {
	return s.space == space && bytes.Compare(s.first, key) <= 0 && bytes.Compare(key, s.last) <= 0
}

// isEmpty reports whether a span has no entry, not even one that has expired.
func (v *view) isEmpty(s span) bool {
	key, _ := v.seek(&stores.Range{Space: s.space, Start: s.first, End: append(slices.Clip(s.last), 0)})
	return key == nil
}

// viewWithGaps is a view that does not look for keys in the spans that are empty.
type viewWithGaps struct {
	*view
	empty []span
}

// Lookup implements [check.State].
func (v viewWithGaps) Lookup(space string, key []byte) (stores.Entry, bool, error) {
	for i := range v.empty {
		if v.empty[i].has(space, key) {
			return stores.Entry{}, false, nil
		}
	}
	return v.view.Lookup(space, key)
}
