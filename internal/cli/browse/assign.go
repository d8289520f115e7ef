package browse

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Assignments are new values for some fields of a record.
type Assignments []assignment

type assignment struct {
	path *doc.Path
	// parents lead to the structs around the field, the outermost first.
	parents []*doc.Path
	// value is in msgpack.
	value []byte
	// entry is nil unless the field is a map, of which one entry changes.
	entry *mapEntry
}

// ReadAssignments reads words such as City=Brno.
func ReadAssignments(in *jsondoc.Input, e *untyped.Entity, words []string) (Assignments, error) {
	var all Assignments
	for _, word := range words {
		field, text, found := strings.Cut(word, "=")
		if !found {
			return nil, errs.New(errs.ErrInvalid, "%q sets nothing: write FIELD=VALUE", word)
		}
		a, err := readAssignment(in, e, strings.TrimSpace(field), text)
		if err != nil {
			return nil, errs.InRecord(e.Name, nil, err)
		}
		if slices.ContainsFunc(all, a.overlaps) {
			return nil, errs.InRecord(e.Name, nil, errs.InField(field, errs.New(errs.ErrInvalid, "it is given twice")))
		}
		all = append(all, a)
	}
	return all, nil
}

// overlaps reports whether the two fields are the same, or one is inside the other.
func (a assignment) overlaps(b assignment) bool {
	if a.entry != nil && b.entry != nil && !bytes.Equal(a.entry.tuple, b.entry.tuple) {
		return false
	}
	first := a.path.Name + "."
	second := b.path.Name + "."
	return strings.HasPrefix(first, second) || strings.HasPrefix(second, first)
}

func readAssignment(in *jsondoc.Input, e *untyped.Entity, field, text string) (assignment, error) {
	path, key, inMap := cutMapKey(e.Type, field)
	names, t, err := e.Type.Lookup(path)
	if err != nil {
		return assignment{}, err
	}
	var a assignment
	for i := range names {
		if a.path != nil {
			a.parents = append(a.parents, a.path)
		}
		a.path, err = doc.Resolve(e.Type, strings.Join(names[:i+1], "."), false)
		if err != nil {
			return assignment{}, err
		}
	}
	if a.path.Many {
		return assignment{}, errs.InField(field, errs.New(errs.ErrInvalid, "it is inside a list: set the whole list, as JSON"))
	}
	switch {
	case inMap:
		a.entry, err = readEntry(in, t.Target(), key, text)
	case text == never && a.path.Name == e.Expires:
		a.value = doc.Zero(t)
	case text == "null" && t.Nullable():
		a.value = doc.Nil
	case text == "null":
		err = errs.New(errs.ErrInvalid, "it cannot be null: give a value, or for the very word, put it in double quotes")
	default:
		a.value, err = operand(in, t, text)
	}
	if err != nil {
		return assignment{}, errs.InField(field, err)
	}
	return a, nil
}

// Apply returns a copy of a document with the new values. A nil struct around
// one of them becomes a zero one.
func (all Assignments) Apply(document []byte) (_ []byte, err error) {
	for _, a := range all {
		for _, parent := range a.parents {
			document, err = parent.Edit(nil, document, zeroIfNil)
			if err != nil {
				return nil, err
			}
		}
		document, err = a.path.Edit(nil, document, a.change)
		if err != nil {
			return nil, err
		}
	}
	return document, nil
}

func (a assignment) change(old []byte) ([]byte, error) {
	if a.entry != nil {
		return a.entry.setIn(old)
	}
	return a.value, nil
}

func zeroIfNil(value []byte) ([]byte, error) {
	if msgp.IsNil(value) {
		return doc.Zero(&shape.Type{Kind: shape.Struct}), nil
	}
	return value, nil
}
