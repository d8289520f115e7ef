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
}

// Merge joins the type that a program declares with the one in the catalog. It
// returns ErrSchema where the program would misread what is stored.
func Merge(stored, declared *Type) (Merged, error) {
	m := merger{done: map[[2]*Type]*Type{}}
	var err error
	m.Type, err = m.merge(stored, declared)
	return m.Merged, err
}

type merger struct {
	Merged
	done map[[2]*Type]*Type
}

func (m *merger) merge(stored, declared *Type) (t *Type, err error) {
	pair := [2]*Type{stored, declared}
	t = m.done[pair]
	if t != nil {
		return t, nil
	}
	t = new(*stored)
	m.done[pair] = t
	switch {
	case stored.Len != declared.Len:
		return nil, changedType(stored, declared)
	case stored.Kind != declared.Kind:
		return t, m.widen(t, declared)
	case stored.Wire != declared.Wire:
		return nil, errs.New(errs.ErrSchema, "stored as protobuf %s, and declared as %s: give the new type a new field", stored.Wire, declared.Wire)
	case stored.Kind == Struct:
		t.Fields, err = m.mergeFields(stored, declared)
		return t, err
	case stored.Key != nil:
		if t.Key, err = m.merge(stored.Key, declared.Key); err != nil {
			return nil, err
		}
	}
	if stored.Elem != nil {
		t.Elem, err = m.merge(stored.Elem, declared.Elem)
	}
	return t, err
}

// widen accepts a wider number, and a narrower one that an older program had.
func (m *merger) widen(t, declared *Type) error {
	switch {
	case slices.Contains(t.Was, declared.Kind):
		return nil
	case !declared.Kind.Holds(t.Kind) || !sameEncoding(t.Wire, declared.Wire):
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

func (m *merger) mergeFields(stored, declared *Type) ([]*Field, error) {
	var fields, vanished []*Field
	for _, old := range stored.Fields {
		f := declared.Field(old.Name)
		if f == nil {
			fields = append(fields, old)
			vanished = append(vanished, old)
			m.Partial = true
			continue
		}
		t, err := m.merge(old.Type, f.Type)
		if err == nil && old.Number != f.Number {
			err = errs.New(errs.ErrSchema, "stored as protobuf field %d, and declared as %d: restore the number", old.Number, f.Number)
		}
		if err != nil {
			return nil, errs.InField(f.GoName, err)
		}
		fields = append(fields, &Field{Name: old.Name, GoName: old.GoName, Number: old.Number, Oneof: old.Oneof, Type: t})
	}
	for _, f := range declared.Fields {
		if stored.Field(f.Name) != nil {
			continue
		}
		if i := slices.IndexFunc(vanished, f.replaces); i >= 0 {
			return nil, errs.InField(f.GoName, errs.New(errs.ErrSchema,
				"it appears as the stored field %[1]s vanishes, which looks like a rename: tag it name=%[1]s to keep the data; "+
					"if it is a new field, declare %[1]s beside it for one Register, or drop %[1]s with a migration", vanished[i].Name))
		}
		fields = append(fields, new(*f))
		m.Grew = true
	}
	return fields, m.mergeOneofs(&Type{Fields: fields}, stored, declared)
}

// mergeOneofs gives the members of each oneof one name for it. A oneof may be
// renamed and gain new fields, but stored fields cannot be parted or joined.
func (m *merger) mergeOneofs(merged, stored, declared *Type) error {
	for _, f := range declared.Fields {
		old := stored.Field(f.Name)
		if old == nil || old.Oneof == "" && f.Oneof == "" {
			continue
		}
		for _, other := range declared.Fields {
			switch was := stored.Field(other.Name); {
			case was != nil && other != f && old.Excludes(was) != f.Excludes(other):
				return errs.InField(f.GoName, errs.New(errs.ErrSchema,
					"it has joined or left field %s in a oneof: restore the oneof, and use new fields", other.GoName))
			case f.Excludes(other):
				merged.Field(other.Name).Oneof = cmp.Or(old.Oneof, f.Oneof)
				m.Grew = m.Grew || old.Oneof == ""
			}
		}
	}
	return nil
}

// replaces reports whether f looks like the field old under a new name.
func (f *Field) replaces(old *Field) bool {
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
