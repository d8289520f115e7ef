package shape

import (
	"cmp"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
)

// Merged is the outcome of Merge.
type Merged struct {
	// Type has the fields of both types, and the wider of each number.
	Type *Type
	// Grew says that the declared type added to the stored one.
	Grew bool
	// Partial says that the declared type lacks some of the stored one's fields.
	Partial bool
	// MadeNullable says that a field that was stored as a plain value is declared as a pointer.
	MadeNullable bool
}

// Merge joins the type that a program declares with the one in the catalog. It
// returns ErrSchema where the program would misread what is stored.
func Merge(stored, declared *Type) (Merged, error) {
	m := merger{done: map[[2]*Type]*Type{}}
	merged, err := m.merge(stored, declared)
	if err != nil {
		return Merged{}, err
	}
	m.Type = merged
	return m.Merged, nil
}

// merger is the state of one call of Merge.
type merger struct {
	Merged
	// done has the result for each pair of a stored and a declared type. A result is
	// entered before it is complete, so that recursive types come to an end.
	done map[[2]*Type]*Type
}

func (m *merger) merge(stored, declared *Type) (merged *Type, err error) {
	pair := [2]*Type{stored, declared}
	if earlier := m.done[pair]; earlier != nil {
		return earlier, nil
	}
	merged = new(*stored)
	m.done[pair] = merged
	if stored.Converted && declared.Old != nil {
		return nil, errs.New(errs.ErrSchema, "it has been converted from its old form since this program registered it: register it again")
	}
	if stored.Len != declared.Len {
		return nil, changedType(stored, declared)
	}
	if stored.Kind != declared.Kind {
		if err := m.widen(merged, declared); err != nil {
			return nil, err
		}
		return merged, nil
	}
	if stored.Wire != declared.Wire {
		return nil, errs.New(errs.ErrSchema,
			"stored as protobuf %s, and declared as %s: give the new type a new field", stored.Wire, declared.Wire)
	}
	if stored.Kind == Struct {
		if merged.Fields, err = m.mergeFields(stored, declared); err != nil {
			return nil, err
		}
	}
	if stored.Key != nil {
		if merged.Key, err = m.merge(stored.Key, declared.Key); err != nil {
			return nil, err
		}
	}
	if stored.Elem != nil {
		if merged.Elem, err = m.merge(stored.Elem, declared.Elem); err != nil {
			return nil, err
		}
	}
	return merged, nil
}

// widen makes t the declared kind of number if that is wider. It leaves t alone if
// the declared kind is one that t had before, and refuses any other.
func (m *merger) widen(t, declared *Type) error {
	if slices.Contains(t.Was, declared.Kind) {
		return nil
	}
	if !declared.Kind.Holds(t.Kind) || !sameEncoding(t.Wire, declared.Wire) {
		return changedType(t, declared)
	}
	t.Was = append(slices.Clip(t.Was), t.Kind)
	t.Kind = declared.Kind
	t.Wire = declared.Wire
	m.Grew = true
	return nil
}

// sameEncoding reports whether the wider protobuf type reads the bytes of the
// narrower one.
func sameEncoding(narrow, wide string) bool {
	return slices.Contains([][2]string{
		{"", ""}, {"int32", "int64"}, {"uint32", "uint64"}, {"uint32", "int64"}, {"sint32", "sint64"},
	}, [2]string{narrow, wide})
}

func changedType(stored, declared *Type) error {
	return errs.New(errs.ErrSchema,
		"stored as %s, and declared as %s: restore the type, or convert the records with a migration", stored, declared)
}

// mergeFields returns the stored fields in their order, and then the new ones.
func (m *merger) mergeFields(stored, declared *Type) ([]*Field, error) {
	var fields, undeclared []*Field
	for _, old := range stored.Fields {
		f := declared.Field(old.Name)
		if f == nil {
			fields = append(fields, old)
			undeclared = append(undeclared, old)
			m.Partial = true
			continue
		}
		t, err := m.mergeField(old.Type, f)
		if err != nil {
			return nil, errs.InField(f.GoName, err)
		}
		if old.Number != f.Number {
			return nil, errs.InField(f.GoName, errs.New(errs.ErrSchema,
				"stored as protobuf field %d, and declared as %d: restore the number", old.Number, f.Number))
		}
		fields = append(fields, &Field{Name: old.Name, GoName: old.GoName, Number: old.Number, Oneof: old.Oneof, Type: t})
	}
	for _, f := range declared.Fields {
		if stored.Field(f.Name) != nil {
			continue
		}
		if i := slices.IndexFunc(undeclared, f.couldBeRenameOf); i >= 0 {
			return nil, errs.InField(f.GoName, errs.New(errs.ErrSchema,
				"it is new and the stored field %[1]s is no longer declared, which looks like a rename: "+
					"tag it name=%[1]s to keep the data; "+
					"if it is a new field, declare %[1]s beside it for one Register, or drop %[1]s with a migration", undeclared[i].Name))
		}
		fields = append(fields, new(*f))
		m.Grew = true
	}
	if err := m.mergeOneofs(&Type{Fields: fields}, stored, declared); err != nil {
		return nil, err
	}
	return fields, nil
}

// mergeOneofs gives all members of each oneof the same name for it. A oneof may be
// renamed and gain new fields, but two stored fields that were in one oneof must
// stay together, and two that were not must stay apart.
func (m *merger) mergeOneofs(merged, stored, declared *Type) error {
	for _, f := range declared.Fields {
		old := stored.Field(f.Name)
		if old == nil || old.Oneof == "" && f.Oneof == "" {
			continue
		}
		for _, other := range declared.Fields {
			oldOther := stored.Field(other.Name)
			if oldOther != nil && other != f && old.Excludes(oldOther) != f.Excludes(other) {
				return errs.InField(f.GoName, errs.New(errs.ErrSchema,
					"it has moved into or out of a oneof with field %s: restore the oneof, and use new fields", other.GoName))
			}
			if f.Excludes(other) {
				merged.Field(other.Name).Oneof = cmp.Or(old.Oneof, f.Oneof)
				m.Grew = m.Grew || old.Oneof == ""
			}
		}
	}
	return nil
}

// couldBeRenameOf reports whether f looks like the field old under a new name.
func (f *Field) couldBeRenameOf(old *Field) bool {
	if f.Number != 0 {
		return f.Number == old.Number
	}
	return f.Type.resembles(old.Type)
}

// resembles reports whether t could be the type old, perhaps widened. Structs
// do if they share a field's name.
func (t *Type) resembles(old *Type) bool {
	switch {
	case t.Len != old.Len || !t.Kind.Holds(old.Kind) && !slices.Contains(old.Was, t.Kind):
		return false
	case t.Kind == Struct:
		return slices.ContainsFunc(t.Fields, func(f *Field) bool { return old.Field(f.Name) != nil })
	}
	return t.Elem == nil || t.Elem.resembles(old.Elem)
}
