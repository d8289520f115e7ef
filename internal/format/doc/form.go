package doc

import (
	"slices"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/format/text"
	"github.com/kvmap/kvmap/internal/format/tuple"
)

// Form is how the values of a path become tuples, and so how they compare.
type Form uint8

// The forms.
const (
	// Plain values compare as they are stored.
	Plain Form = iota
	// Folded strings compare without their case and normalization.
	Folded
	// Words makes each word of a string a value of its own.
	Words
)

// Folding returns the path as it compares where some string fields are folded. A struct
// compares by its fields, of which some may be among those.
func (p *Path) Folding(fields []string) *Path {
	if len(fields) == 0 || p.Type.Width() == 0 {
		return p
	}
	var folds []bool
	p.Type.Leaves([]string{p.Name}, func(names []string, _ *shape.Type) {
		folds = append(folds, slices.Contains(fields, strings.Join(names, ".")))
	})
	if !slices.Contains(folds, true) {
		return p
	}
	folded := *p
	folded.Form = Folded
	folded.folds = folds
	return &folded
}

// Words returns the path to each word of the strings that p leads to.
func (p *Path) Words() *Path {
	words := *p
	words.Form = Words
	words.Many = true
	return &words
}

// SameValues reports whether two paths give the same tuples for every document.
func (p *Path) SameValues(other *Path) bool {
	return p.Many == other.Many && p.Form == other.Form && p.Name == other.Name
}

// AppendValue appends one of the path's values as a tuple. The form must not be Words.
func (p *Path) AppendValue(dst, value []byte) ([]byte, error) {
	if p.Form == Plain {
		return AppendTuple(dst, p.Type, value)
	}
	if s, _, err := msgp.ReadStringZC(value); err == nil && p.Type.Kind == shape.String {
		return appendFolded(dst, s), nil
	}
	plain, err := AppendTuple(nil, p.Type, value)
	if err != nil {
		return nil, err
	}
	return append(dst, p.Comparable(plain)...), nil
}

func appendFolded(dst, s []byte) []byte {
	var buffer [128]byte
	return tuple.AppendString(dst, text.AppendFolded(buffer[:0], s))
}

// Comparable takes the plain tuple of a value, and returns the one that the path gives for it.
func (p *Path) Comparable(plain []byte) []byte {
	if p.Form != Folded {
		return plain
	}
	var folded []byte
	for _, folds := range p.folds {
		element, rest, err := tuple.Next(plain)
		if err != nil {
			break
		}
		if folds && element.Kind == tuple.String {
			folded = appendFolded(folded, element.Bytes)
		} else {
			folded = append(folded, plain[:len(plain)-len(rest)]...)
		}
		plain = rest
	}
	return append(folded, plain...)
}

// EachText calls visit with each string of a path, and skips nil.
func (p *Path) EachText(doc []byte, visit func(s []byte)) error {
	return p.Each(doc, func(value []byte) error {
		if msgp.IsNil(value) {
			return nil
		}
		s, _, err := msgp.ReadStringZC(value)
		if err != nil {
			return Mismatch(value, p.Type)
		}
		visit(s)
		return nil
	})
}

// EachWord calls visit with each word in the strings of a path, as [text.Words] gives it.
func (p *Path) EachWord(doc []byte, visit func(word []byte)) error {
	return p.EachText(doc, func(s []byte) {
		text.Words(s, func(word []byte, _ bool) { visit(word) })
	})
}
