package catalog

import (
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Has reports whether the entity has a field that a query or an index can name.
// Unlike HasNested, it does not look into maps.
func (e *Entity) Has(field string) bool {
	_, err := doc.Resolve(e.Type, field, false)
	return err == nil
}

// HasNested reports whether the entity has a field, at any depth in lists and maps.
func (e *Entity) HasNested(field string) bool { return e.Type != nil && e.FieldType(field) != nil }

// FieldType returns the type of a field, as HasNested finds it, or nil.
func (e *Entity) FieldType(field string) *shape.Type {
	t := e.Type
	for name := range strings.SplitSeq(field, ".") {
		f := t.Innermost().Field(name)
		if f == nil {
			return nil
		}
		t = f.Type
	}
	return t
}

// FieldsNear helps to report a field that e lacks. It returns the field's path up to
// the first name that is missing, and all the fields, at any depth, of the struct
// that lacks that name.
func (e *Entity) FieldsNear(field string) (missing string, near []string) {
	owner := e.Type.Innermost()
	prefix := ""
	for name := range strings.SplitSeq(field, ".") {
		f := owner.Field(name)
		missing = prefix + name
		if f == nil {
			break
		}
		owner = f.Type.Innermost()
		prefix = missing + "."
	}
	return missing, appendFields(nil, prefix, owner, typeSet{})
}

// typeSet has the types that a walk has entered, so that it ends on a recursive type.
type typeSet map[*shape.Type]bool

// appendFields appends the path of each field in t, at any depth.
func appendFields(fields []string, prefix string, t *shape.Type, seen typeSet) []string {
	t = t.Innermost()
	if seen[t] {
		return fields
	}
	seen[t] = true
	for _, f := range t.Fields {
		fields = append(fields, prefix+f.Name)
		fields = appendFields(fields, prefix+f.Name+".", f.Type, seen)
	}
	return fields
}

// lostFields returns the fields that the type before has and the type after lacks.
// A struct that is lost whole is listed without its own fields.
func lostFields(before, after *shape.Type) []string {
	return appendLost(nil, "", before, after, typeSet{})
}

func appendLost(lost []string, prefix string, before, after *shape.Type, enclosing typeSet) []string {
	before = before.Innermost()
	if enclosing[before] {
		return lost
	}
	enclosing[before] = true
	defer delete(enclosing, before)
	for _, f := range before.Fields {
		if kept := after.Innermost().Field(f.Name); kept != nil {
			lost = appendLost(lost, prefix+f.Name+".", f.Type, kept.Type, enclosing)
		} else {
			lost = append(lost, prefix+f.Name)
		}
	}
	return lost
}

// scalarPaths lists the values that a field is compared by, in order: one, or several
// for a struct. It returns nil if t lacks the field, or if that cannot be compared.
func scalarPaths(t *shape.Type, field string) [][]string {
	path, err := doc.Resolve(t, field, true)
	if err != nil || path.Type.Width() == 0 {
		return nil
	}
	var scalars [][]string
	path.Type.Leaves(nil, func(names []string, _ *shape.Type) { scalars = append(scalars, names) })
	return scalars
}

// isWithin reports whether path is field, or a field inside it.
func isWithin(path, field string) bool { return path == field || strings.HasPrefix(path, field+".") }

// fieldError returns an error of some kind about one of the entity's fields.
func (e *Entity) fieldError(field string, kind error, format string, args ...any) error {
	return &errs.Error{Entity: e.Name, Field: field, Err: errs.New(kind, format, args...)}
}
