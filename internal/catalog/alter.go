package catalog

import (
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Holds reports whether the entity has a field, which may lie in lists and maps.
func (e *Entity) Holds(field string) bool { return e.Type != nil && holds(e.Type, field) }

// FieldType returns the type of a field, as Holds finds it, or nil.
func (e *Entity) FieldType(field string) *shape.Type { return typeOf(e.Type, field) }

// FieldsNear takes a field that e lacks. It returns its path up to the first name
// that is missing, and the fields of the struct that lacks it, at any depth.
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
	return missing, appendFields(nil, prefix, owner, map[*shape.Type]bool{})
}

func appendFields(fields []string, prefix string, t *shape.Type, seen map[*shape.Type]bool) []string {
	t = t.Innermost()
	if seen[t] {
		return fields
	}
	seen[t] = true
	for _, f := range t.Fields {
		fields = appendFields(append(fields, prefix+f.Name), prefix+f.Name+".", f.Type, seen)
	}
	return fields
}

// IndexNames returns the fields of each index, joined by plus signs.
func (e *Entity) IndexNames() (names []string) {
	for _, x := range e.Indexes {
		names = append(names, x.name())
	}
	return names
}

func (x Index) name() string { return strings.Join(x.Fields, "+") }

// NeedsType reports whether some records can only be read by way of a Go type.
func (e *Entity) NeedsType() bool { return e.hasPlugin() }

// ReadableAs returns ErrSchema unless the declared type reads the stored records
// whole. Tags do not count.
func (e *Entity) ReadableAs(declared *Entity) error {
	if e.Type == nil {
		return nil
	}
	if lost := appendLost(nil, "", e.Type, declared.Type, map[*shape.Type]bool{}); len(lost) > 0 {
		return &errs.Error{Entity: e.Name, Field: lost[0], Err: errs.New(errs.ErrSchema,
			"the store has it and the old type does not, so it would be lost: declare it, or drop it first")}
	}
	_, err := shape.Merge(e.Type, declared.Type)
	if err == nil && e.hasPlugin() {
		_, err = goNames(e.GoNames, e.Type, declared.Type)
	}
	return errs.InRecord(e.Name, nil, err)
}

func within(path, field string) bool { return path == field || strings.HasPrefix(path, field+".") }

// editField changes, in a copy of e, the struct that has a field which e holds.
func (e *Entity) editField(field string, change func(owner *shape.Type, f *shape.Field)) *Entity {
	names := strings.Split(field, ".")
	next := e.Clone()
	last := len(names) - 1
	next.Type = e.Type.Edit(names[:last], func(owner *shape.Type) { change(owner, owner.Field(names[last])) })
	return next
}

// WithFieldRenamed returns a copy in which a field that e holds has another
// name, and that field of the copy.
func (e *Entity) WithFieldRenamed(field, name string) (next *Entity, renamed *shape.Field, err error) {
	to := field[:strings.LastIndex(field, ".")+1] + name
	if e.Holds(to) {
		return nil, nil, &errs.Error{Entity: e.Name, Field: to, Err: errs.New(errs.ErrExists, "the store has that field already: drop it first")}
	}
	next = e.editField(field, func(_ *shape.Type, f *shape.Field) {
		f.Name = name
		f.GoName = name
		renamed = f
	})
	move := func(path string) string {
		if within(path, field) {
			return to + path[len(field):]
		}
		return path
	}
	moveAll := func(paths []string) (moved []string) {
		for _, path := range paths {
			moved = append(moved, move(path))
		}
		return moved
	}
	next.Key = move(e.Key)
	next.Version = move(e.Version)
	next.Expires = move(e.Expires)
	next.Retired = moveAll(e.Retired)
	for i, x := range e.Indexes {
		next.Indexes[i].Fields = moveAll(x.Fields)
		next.Indexes[i].Optional = moveAll(x.Optional)
	}
	for i, ref := range e.Refs {
		next.Refs[i].Field = move(ref.Field)
	}
	next.Retire(e.Type)
	return next, renamed, nil
}

// WithoutField returns a copy that lacks a field which e holds, and the indexes
// and references that are on it.
func (e *Entity) WithoutField(field string) (*Entity, error) {
	if within(e.Key, field) || within(field, e.Key) {
		return nil, &errs.Error{Entity: e.Name, Field: field, Err: errs.New(errs.ErrInvalid, "it holds the key, or a part of it: change the key with Transform")}
	}
	next := e.editField(field, func(owner *shape.Type, f *shape.Field) {
		owner.Fields = slices.DeleteFunc(owner.Fields, func(other *shape.Field) bool { return other == f })
	})
	gone := func(path string) bool { return !next.Holds(path) }
	for _, role := range []*string{&next.Version, &next.Expires} {
		if gone(*role) {
			*role = ""
		}
	}
	next.Refs = slices.DeleteFunc(next.Refs, func(ref Ref) bool { return gone(ref.Field) })
	next.Indexes = slices.DeleteFunc(next.Indexes, func(x Index) bool { return slices.ContainsFunc(x.Fields, gone) })
	for _, path := range e.dependents() {
		if within(field, path) && path != field && !gone(path) {
			return nil, &errs.Error{Entity: e.Name, Field: field, Err: errs.New(errs.ErrInvalid,
				"it is part of %s, which is an index or a reference: drop that index first, or use Transform", path)}
		}
	}
	next.Retire(e.Type)
	next.RetireTags(e)
	return next, next.checkRefIndexes()
}

// dependents lists the fields that indexes and references are on.
func (e *Entity) dependents() (fields []string) {
	for _, x := range e.Indexes {
		fields = append(fields, x.Fields...)
	}
	for _, ref := range e.Refs {
		fields = append(fields, ref.Field)
	}
	return fields
}

// WithoutIndex returns a copy that lacks the indexes on some fields, which are
// joined by plus signs.
func (e *Entity) WithoutIndex(fields string) (*Entity, error) {
	next := e.Clone()
	next.Indexes = slices.DeleteFunc(next.Indexes, func(x Index) bool { return x.name() == fields })
	next.RetireTags(e)
	return next, next.checkRefIndexes()
}

// checkRefIndexes refuses an enforced reference that leads no index and not the key.
func (e *Entity) checkRefIndexes() error {
	for _, ref := range e.Refs {
		if ref.OnDelete != "" && !within(ref.Field, e.Key) && !slices.ContainsFunc(e.Indexes, func(x Index) bool { return x.Fields[0] == ref.Field }) {
			return &errs.Error{Entity: e.Name, Field: ref.Field, Err: errs.New(errs.ErrInvalid,
				"its ondelete tag needs the index that would go: change the tags with Redeclare")}
		}
	}
	return nil
}

// Repointed returns a copy whose references to one entity lead to another, and
// whether it has any.
func (e *Entity) Repointed(from, to string) (next *Entity, has bool) {
	next = e.Clone()
	for i, ref := range e.Refs {
		if ref.Entity == from {
			next.Refs[i].Entity = to
			has = true
		}
	}
	return next, has
}
