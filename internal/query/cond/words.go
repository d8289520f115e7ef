package cond

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/text"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/internal/query/span"
)

// maxWords is the most distinct words in the text of a Match.
const maxWords = 64

// match binds a Match as an And of a leaf for each word. To those leaves the field is
// a list of its words.
func (f *Field) match(value any) (Predicate, error) {
	if f.words == nil {
		return Predicate{}, invalid("Match needs a string or a list of them, not a %s", typeName(f.declared))
	}
	v := reflect.ValueOf(value)
	if v.Kind() != reflect.String {
		return Predicate{}, invalid("Match needs a text to look for")
	}
	var leaves []Predicate
	text.Words([]byte(v.String()), func(word []byte, isPrefix bool) {
		if len(leaves) > maxWords {
			return
		}
		s := wordSpan(word, isPrefix)
		if !slices.ContainsFunc(leaves, func(leaf Predicate) bool { return bytes.Equal(leaf.Spans[0].Lo, s.Lo) }) {
			leaves = append(leaves, Predicate{Op: In, Path: f.words, Spans: span.Set{s}})
		}
	})
	if len(leaves) > maxWords {
		return Predicate{}, errs.New(errs.ErrTooLarge, "Match takes up to %d different words", maxWords)
	}
	if len(leaves) == 0 {
		return Predicate{Op: Or}, nil // which never holds
	}
	return combine(And, leaves), nil
}

func wordSpan(word []byte, isPrefix bool) span.Span {
	const framing = 3 // the type code, the final zero, and the byte that Point appends
	encoded := tuple.AppendString(make([]byte, 0, len(word)+framing), word)
	if !isPrefix {
		return span.Point(encoded)
	}
	lo, hi := tuple.PrefixBounds(encoded)
	return span.Span{Lo: lo, Hi: hi}
}

func (m *Matcher) matchesAWord(leaf *Predicate, document []byte) (bool, error) {
	found := false
	err := leaf.Path.EachWord(document, func(word []byte) {
		if !found {
			m.value = tuple.AppendString(m.value[:0], word)
			found = leaf.Spans.Contains(m.value)
		}
	})
	return found, err
}
