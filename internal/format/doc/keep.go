package doc

import (
	"bytes"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Keep appends next, a document by a program that knows only the fields of the
// type known, with the other fields of the type all carried over from prev.
//
// Map entries are matched by key, and list elements by being equal in their
// known fields. Where that leaves it open which element the unknown fields
// belong to, Keep returns ErrSchema.
//
// A protobuf message carries fields that its program does not know, so next may
// have some. Those stand, and so does any member of a oneof that next has set.
func Keep(dst []byte, all, known *shape.Type, next, prev []byte) ([]byte, error) {
	return pairing{all, known, 0}.keep(dst, next, prev)
}

// pairing is one place in both types.
type pairing struct {
	all, known *shape.Type
	depth      int
}

func (p pairing) elem() pairing { return pairing{p.all.Elem, p.known.Elem, p.depth + 1} }

// keep needs next to be one whole value. Bytes may follow that of prev.
func (p pairing) keep(dst, next, prev []byte) ([]byte, error) {
	p.all, p.known = p.all.Target(), p.known.Target()
	switch {
	case p.depth > MaxDepth:
		return nil, ErrTooDeep
	case msgp.IsNil(next) || msgp.IsNil(prev) || p.all.Innermost().Kind != shape.Struct:
		return append(dst, next...), nil
	case p.all.Kind == shape.List:
		return p.keepList(dst, next, prev)
	case p.all.Kind == shape.Map:
		return p.keepMap(dst, next, prev)
	}
	return p.keepStruct(dst, next, prev)
}

func (p pairing) keepStruct(dst, next, prev []byte) ([]byte, error) {
	header := len(dst)
	n := 0
	dst = append(dst, 0)
	for _, f := range p.all.Fields {
		before := len(dst)
		dst = msgp.AppendString(dst, f.Name)
		kept, err := p.keepField(dst, f, next, prev)
		switch {
		case err != nil:
			return nil, errs.InField(f.Name, err)
		case len(kept) == len(dst):
			dst = dst[:before]
		default:
			dst = kept
			n++
		}
	}
	return PutHeader(dst, header, n, msgp.AppendMapHeader), nil
}

// keepField appends the field's value, or nothing if it is to be left out.
func (p pairing) keepField(dst []byte, f *shape.Field, next, prev []byte) ([]byte, error) {
	was, err := wholeField(prev, f.Name)
	if err != nil {
		return nil, err
	}
	is, err := wholeField(next, f.Name)
	switch known := p.known.Field(f.Name); {
	case known == nil && is == nil && !p.displaced(f, next):
		return append(dst, was...), err
	case known != nil && is != nil && was != nil:
		return pairing{f.Type, known.Type, p.depth + 1}.keep(dst, is, was)
	}
	return append(dst, is...), err
}

// displaced reports whether next has set a member of the oneof that f is in.
func (p pairing) displaced(f *shape.Field, next []byte) bool {
	return slices.ContainsFunc(p.all.Fields, func(other *shape.Field) bool {
		if !f.Excludes(other) {
			return false
		}
		value, _ := wholeField(next, other.Name) // keepField reports a malformed document
		return value != nil && !msgp.IsNil(value)
	})
}

// wholeField returns the value of a struct's field, or nil if it is missing.
func wholeField(b []byte, name string) (value []byte, err error) {
	value, err = (&step{name: name}).field(b)
	if value != nil {
		value, _, err = Split(value)
	}
	return value, err
}

func (p pairing) keepMap(dst, next, prev []byte) ([]byte, error) {
	was := map[string][]byte{}
	err := Pairs(prev, func(key, value []byte) error {
		key, err := Normalize(nil, p.all.Key, key)
		was[string(key)] = value
		return err
	})
	if err != nil {
		return nil, err
	}
	var pairs [][]byte
	err = Pairs(next, func(key, value []byte) error {
		pair, err := Normalize(nil, p.all.Key, key)
		if old, ok := was[string(pair)]; ok {
			pair, err = p.elem().keep(pair, value, old)
		} else {
			pair = append(pair, value...)
		}
		pairs = append(pairs, pair)
		return err
	})
	return AppendSorted(dst, pairs), err
}

func (p pairing) keepList(dst, next, prev []byte) ([]byte, error) {
	was := map[string][][]byte{} // the old elements, by their known fields
	err := Elements(prev, func(element []byte) error {
		known, err := Normalize(nil, p.known.Elem, element)
		was[string(known)] = append(was[string(known)], element)
		return err
	})
	if err != nil {
		return nil, err
	}
	header := len(dst)
	n := 0
	added := false
	matched := map[string]bool{}
	dst = append(dst, 0)
	err = Elements(next, func(element []byte) error {
		known, err := Normalize(nil, p.known.Elem, element)
		switch same := was[string(known)]; {
		case err != nil:
		case p.elem().carries(element, known):
			dst = append(dst, element...)
			was[string(known)] = withoutOne(same, element)
		case len(same) > 0:
			dst, err = p.elem().keep(dst, element, same[0])
			was[string(known)] = same[1:]
			matched[string(known)] = true
		default:
			dst = append(dst, element...)
			added = true
		}
		n++
		return err
	})
	if err != nil {
		return nil, err
	}
	for known, gone := range was {
		// A vanished element may be an added one, edited, or the twin of one that stayed.
		if (added || matched[known]) && slices.ContainsFunc(gone, func(e []byte) bool { return p.elem().exceeds(e, []byte(known)) }) {
			return nil, errs.New(errs.ErrSchema, "an element has changed that holds stored fields which this program lacks: "+
				"declare those fields, or drop them with a migration")
		}
	}
	return PutHeader(dst, header, n, msgp.AppendArrayHeader), nil
}

// carries reports whether value is a message that has brought along the fields
// which its program does not know.
func (p pairing) carries(value, known []byte) bool {
	return p.all.Element().Field(shape.Unknown) != nil && p.exceeds(value, known)
}

// withoutOne removes the first of the elements that equals element, if any does.
func withoutOne(elements [][]byte, element []byte) [][]byte {
	i := slices.IndexFunc(elements, func(e []byte) bool { return bytes.Equal(e, element) })
	if i < 0 {
		return elements
	}
	copy(elements[1:], elements[:i])
	return elements[1:]
}

// exceeds reports whether value holds more than its known part.
func (p pairing) exceeds(value, known []byte) bool {
	whole, err := Normalize(nil, p.all, value)
	part, _ := Normalize(nil, p.all, known) // known has been through Normalize before
	return err != nil || !bytes.Equal(whole, part)
}
