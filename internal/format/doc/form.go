package doc

import (
	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/text"
	"github.com/kvmap/kvmap/internal/format/tuple"
)

// Form is how the values of a path become tuples, and so how they compare.
type Form uint8

// The forms. All but Plain are for strings.
const (
	// Plain values compare as they are stored.
	Plain Form = iota
	// Folded strings compare without their case and normalization.
	Folded
	// Words makes each word of a string a value of its own.
	Words
)

// As returns the path to the same strings in another form.
func (p *Path) As(form Form) *Path {
	formed := *p
	formed.Form = form
	formed.Many = p.Many || form == Words
	return &formed
}

// SameValues reports whether two paths give the same tuples for every document.
func (p *Path) SameValues(other *Path) bool {
	return p.Many == other.Many && p.Form == other.Form && p.Name == other.Name
}

// AppendValue appends one of the path's values as a tuple. The form must not be Words.
func (p *Path) AppendValue(dst, value []byte) ([]byte, error) {
	if p.Form == Plain || msgp.IsNil(value) {
		return AppendTuple(dst, p.Type, value)
	}
	s, _, err := msgp.ReadStringZC(value)
	if err != nil {
		return nil, Mismatch(value, p.Type)
	}
	return appendFolded(dst, s), nil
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
	element, _, err := tuple.Next(plain)
	if err != nil || element.Kind != tuple.String {
		return plain
	}
	return appendFolded(nil, element.Bytes)
}

// EachText calls visit with each string of a path, and skips nil.
func (p *Path) EachText(doc []byte, visit func(s []byte)) error {
	return p.Each(doc, func(value []byte) error {
		if msgp.IsNil(value) {
			return nil
		}
		s, _, err := msgp.ReadStringZC(value)
		if err != nil {
			return errs.InField(p.Name, Mismatch(value, p.Type))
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
