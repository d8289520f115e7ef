package doc

import (
	"bytes"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// KeepUndeclared lets an older program rewrite a record without losing the fields that
// newer programs have added. It appends updated, the document that the program
// wrote with its declared type, plus the fields of old that only the stored type
// has.
//
// Map entries are matched by key, and list elements by being equal in their
// declared fields. If that does not show which element the undeclared fields
// belong to, Keep returns ErrSchema.
//
// A protobuf message keeps the fields that its program does not know, so updated
// may have undeclared fields of its own. Those take precedence over old's, as does
// any member of a oneof that updated has set.
func KeepUndeclared(dst []byte, stored, declared *shape.Type, updated, old []byte) ([]byte, error) {
	return typePair{stored: stored, declared: declared}.keep(dst, updated, old)
}

// typePair is the type of one value as the catalog has it, and as the program does.
type typePair struct {
	stored, declared *shape.Type
	depth            int
}

func (p typePair) elem() typePair { return typePair{p.stored.Elem, p.declared.Elem, p.depth + 1} }

// keep is Keep for any value. Updated must be exactly one value, but old may have
// more bytes after its own.
func (p typePair) keep(dst, updated, old []byte) ([]byte, error) {
	p.stored = p.stored.Target()
	p.declared = p.declared.Target()
	if p.depth > MaxDepth {
		return nil, ErrTooDeep
	}
	switch {
	case msgp.IsNil(updated) || msgp.IsNil(old) || p.stored.Innermost().Kind != shape.Struct:
		return append(dst, updated...), nil
	case p.stored.Kind == shape.List:
		return p.keepList(dst, updated, old)
	case p.stored.Kind == shape.Map:
		return p.keepMap(dst, updated, old)
	}
	return p.keepStruct(dst, updated, old)
}

// keepStruct writes the fields in the order of the stored type.
func (p typePair) keepStruct(dst, updated, old []byte) ([]byte, error) {
	header := len(dst)
	dst = append(dst, 0) // for PutHeader
	n := 0
	for _, f := range p.stored.Fields {
		withName := msgp.AppendString(dst, f.Name)
		withValue, err := p.keepField(withName, f, updated, old)
		if err != nil {
			return nil, errs.InField(f.Name, err)
		}
		if len(withValue) == len(withName) {
			dst = withName[:len(dst)] // no value, so no name either
			continue
		}
		dst = withValue
		n++
	}
	return PutHeader(dst, header, n, msgp.AppendMapHeader), nil
}

// keepField appends the field's value, or nothing if it is to be left out.
func (p typePair) keepField(dst []byte, f *shape.Field, updated, old []byte) ([]byte, error) {
	oldValue, err := exactField(old, f.Name)
	if err != nil {
		return nil, err
	}
	newValue, err := exactField(updated, f.Name)
	if err != nil {
		return nil, err
	}
	declared := p.declared.Field(f.Name)
	switch {
	case declared == nil && newValue == nil && !p.oneofIsSet(f, updated):
		return append(dst, oldValue...), nil
	case declared != nil && newValue != nil && oldValue != nil:
		return typePair{f.Type, declared.Type, p.depth + 1}.keep(dst, newValue, oldValue)
	}
	return append(dst, newValue...), nil
}

// oneofIsSet reports whether updated has set a member of the oneof that f is in.
func (p typePair) oneofIsSet(f *shape.Field, updated []byte) bool {
	return slices.ContainsFunc(p.stored.Fields, func(other *shape.Field) bool {
		if !f.Excludes(other) {
			return false
		}
		value, _ := exactField(updated, other.Name) // keepField reports a malformed document
		return value != nil && !msgp.IsNil(value)
	})
}

// exactField returns the value of a struct's field without the bytes that follow
// it, or nil if the field is missing.
func exactField(b []byte, name string) ([]byte, error) {
	value, err := (&step{name: name}).field(b)
	if err != nil || value == nil {
		return nil, err
	}
	value, _, err = Split(value)
	return value, err
}

// keepMap writes the entries of updated. An entry that only old has was deleted, and stays so.
func (p typePair) keepMap(dst, updated, old []byte) ([]byte, error) {
	oldValues := map[string][]byte{} // by normalized key
	err := Pairs(old, func(key, value []byte) error {
		key, err := Normalize(nil, p.stored.Key, key)
		if err != nil {
			return err
		}
		oldValues[string(key)] = value
		return nil
	})
	if err != nil {
		return nil, err
	}
	var pairs [][]byte
	err = Pairs(updated, func(key, value []byte) error {
		key, err := Normalize(nil, p.stored.Key, key)
		if err != nil {
			return err
		}
		oldValue, existed := oldValues[string(key)]
		if !existed {
			pairs = append(pairs, append(key, value...))
			return nil
		}
		pair, err := p.elem().keep(key, value, oldValue)
		if err != nil {
			return err
		}
		pairs = append(pairs, pair)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return AppendSorted(dst, pairs), nil
}

// keepList pairs each updated element with the first unmatched old one that has
// the same declared fields, so elements may be reordered, added and removed.
func (p typePair) keepList(dst, updated, old []byte) ([]byte, error) {
	unmatched, err := p.groupElements(old)
	if err != nil {
		return nil, err
	}
	header := len(dst)
	dst = append(dst, 0) // for PutHeader
	n := 0
	added := false
	matched := map[string]bool{}
	err = Elements(updated, func(element []byte) error {
		declaredPart, err := Normalize(nil, p.declared.Elem, element)
		if err != nil {
			return err
		}
		n++
		candidates := unmatched[string(declaredPart)]
		switch {
		case p.elem().keptOwnFields(element, declaredPart):
			dst = append(dst, element...)
			unmatched[string(declaredPart)] = withoutOne(candidates, element)
		case len(candidates) > 0:
			if dst, err = p.elem().keep(dst, element, candidates[0]); err != nil {
				return err
			}
			unmatched[string(declaredPart)] = candidates[1:]
			matched[string(declaredPart)] = true
		default:
			dst = append(dst, element...)
			added = true
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for declaredPart, leftOver := range unmatched {
		// An old element that is left over was not necessarily removed. It may have been
		// edited into one that looks added, or the program may have removed its equal.
		if !added && !matched[declaredPart] {
			continue
		}
		for _, element := range leftOver {
			if p.elem().hasUndeclared(element, []byte(declaredPart)) {
				return nil, errs.New(errs.ErrSchema,
					"the write changes a list element that has stored fields which this program lacks, and would lose them: "+
						"declare those fields, or drop them with a migration")
			}
		}
	}
	return PutHeader(dst, header, n, msgp.AppendArrayHeader), nil
}

// groupElements groups the elements of a list by their declared fields, normalized.
func (p typePair) groupElements(list []byte) (map[string][][]byte, error) {
	groups := map[string][][]byte{}
	err := Elements(list, func(element []byte) error {
		declaredPart, err := Normalize(nil, p.declared.Elem, element)
		if err != nil {
			return err
		}
		groups[string(declaredPart)] = append(groups[string(declaredPart)], element)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return groups, nil
}

// keptOwnFields reports whether value is a protobuf message that has undeclared
// fields already, and so needs none from the old record.
func (p typePair) keptOwnFields(value, declaredPart []byte) bool {
	return p.stored.Element().Field(shape.Unknown) != nil && p.hasUndeclared(value, declaredPart)
}

// hasUndeclared reports whether value has an undeclared field that is not zero.
func (p typePair) hasUndeclared(value, declaredPart []byte) bool {
	whole, err := Normalize(nil, p.stored, value)
	if err != nil {
		return true
	}
	part, _ := Normalize(nil, p.stored, declaredPart) // it came from Normalize, so it is well formed
	return !bytes.Equal(whole, part)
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
