package catalog

import (
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// This file has the changes that only a migration may make, since Merge never removes
// or renames anything. Each returns a changed copy of the entry.

// ReadableAs returns ErrSchema unless the declared type reads the stored records
// without losing a field. Tags do not count.
func (e *Entity) ReadableAs(declared *Entity) error {
	if e.Type == nil {
		return nil
	}
	if lost := lostFields(e.Type, declared.Type); len(lost) > 0 {
		return e.fieldError(lost[0], errs.ErrSchema,
			"the store has it and the old type does not, so it would be lost: declare it, or drop it first")
	}
	if _, err := shape.Merge(e.Type, declared.Type); err != nil {
		return errs.InRecord(e.Name, nil, err)
	}
	if !e.hasPlugin() {
		return nil
	}
	_, err := withGoNames(e.GoNames, e.Type, declared.Type)
	return errs.InRecord(e.Name, nil, err)
}

// editField returns a copy of e, with a type that change has edited. That is given
// the copy's field, which e must have, and the struct that owns it.
func (e *Entity) editField(field string, change func(owner *shape.Type, f *shape.Field)) *Entity {
	names := strings.Split(field, ".")
	last := len(names) - 1
	next := e.Clone()
	next.Type = e.Type.Edit(names[:last], func(owner *shape.Type) { change(owner, owner.Field(names[last])) })
	return next
}

// WithFieldRenamed returns a copy in which a field, which e must have, has another
// name in the same struct. It also returns that field of the copy.
func (e *Entity) WithFieldRenamed(field, name string) (next *Entity, renamed *shape.Field, err error) {
	newPath := field[:strings.LastIndex(field, ".")+1] + name
	if e.HasNested(newPath) {
		return nil, nil, e.fieldError(newPath, errs.ErrExists, "the store has that field already: drop it first")
	}
	next = e.editField(field, func(_ *shape.Type, f *shape.Field) {
		f.Name = name
		f.GoName = name
		renamed = f
	})
	next.renamePaths(field, newPath)
	next.RetireFields(e.Type)
	return next, renamed, nil
}

// renamePaths updates the places where a clone names a field, or a field inside it.
func (e *Entity) renamePaths(from, to string) {
	rename := func(path string) string {
		if isWithin(path, from) {
			return to + path[len(from):]
		}
		return path
	}
	// This makes a new list, since a clone shares these lists with its original.
	renameAll := func(paths []string) (renamed []string) {
		for _, path := range paths {
			renamed = append(renamed, rename(path))
		}
		return renamed
	}
	e.Key = rename(e.Key)
	e.Version = rename(e.Version)
	e.Expires = rename(e.Expires)
	e.Created = rename(e.Created)
	e.Updated = rename(e.Updated)
	e.Retired = renameAll(e.Retired)
	e.Folded = renameAll(e.Folded)
	e.Clear = renameAll(e.Clear)
	for i, x := range e.Indexes {
		e.Indexes[i].Fields = renameAll(x.Fields)
		e.Indexes[i].Folded = renameAll(x.Folded)
		slices.Sort(e.Indexes[i].Folded)
		e.Indexes[i].Descending = renameAll(x.Descending)
		e.Indexes[i].Where = x.Where.Renamed(rename)
		e.Indexes[i].Optional = renameAll(x.Optional)
	}
	for i, ref := range e.Refs {
		e.Refs[i].Field = rename(ref.Field)
	}
}

// WithoutField returns a copy that lacks a field, which e must have, and the indexes
// and references that are on it.
func (e *Entity) WithoutField(field string) (*Entity, error) {
	if isWithin(e.Key, field) || isWithin(field, e.Key) {
		return nil, e.fieldError(field, errs.ErrInvalid, "it holds the key, or a part of it: change the key with Transform")
	}
	next := e.editField(field, func(owner *shape.Type, f *shape.Field) {
		owner.Fields = slices.DeleteFunc(owner.Fields, func(other *shape.Field) bool { return other == f })
	})
	gone := func(path string) bool { return !next.HasNested(path) }
	// A struct that is compared as a whole cannot lose a part.
	for _, path := range e.indexedAndRefFields() {
		if isWithin(field, path) && path != field && !gone(path) {
			return nil, e.fieldError(field, errs.ErrInvalid,
				"it is part of %s, which is an index or a reference: drop that index first, or use Transform", path)
		}
	}
	if gone(next.Version) {
		next.Version = ""
	}
	if gone(next.Expires) {
		next.Expires = ""
	}
	if gone(next.Created) {
		next.Created = ""
	}
	if gone(next.Updated) {
		next.Updated = ""
	}
	next.Clear = slices.DeleteFunc(slices.Clone(next.Clear), gone)
	next.Folded = slices.DeleteFunc(slices.Clone(next.Folded), gone)
	next.Refs = slices.DeleteFunc(next.Refs, func(ref Ref) bool { return gone(ref.Field) })
	next.Indexes = slices.DeleteFunc(next.Indexes, func(x Index) bool { return slices.ContainsFunc(x.Fields, gone) })
	if err := next.checkRefsAreIndexed(); err != nil {
		return nil, err
	}
	if err := next.checkConditionsKeepFields(); err != nil {
		return nil, err
	}
	next.RetireFields(e.Type)
	next.RetireTags(e)
	return next, nil
}

func (e *Entity) indexedAndRefFields() (fields []string) {
	for _, x := range e.Indexes {
		fields = append(fields, x.Fields...)
	}
	for _, ref := range e.Refs {
		fields = append(fields, ref.Field)
	}
	return fields
}

// WithoutIndex returns a copy that lacks the indexes with a name.
// The error says that an enforced reference needs such an index.
func (e *Entity) WithoutIndex(name string) (*Entity, error) {
	next := e.Clone()
	next.Indexes = slices.DeleteFunc(next.Indexes, func(x Index) bool { return x.AnswersTo(name) })
	next.RetireTags(e)
	if err := next.checkRefsAreIndexed(); err != nil {
		return nil, err
	}
	return next, nil
}

// checkRefsAreIndexed refuses an enforced reference that is neither in the key nor the
// first field of an index. A delete of its target could not find the records that have it.
func (e *Entity) checkRefsAreIndexed() error {
	for _, ref := range e.Refs {
		if !ref.enforced() || isWithin(ref.Field, e.Key) {
			continue
		}
		if !slices.ContainsFunc(e.Indexes, func(x Index) bool { return x.LeadsWith(ref.Field) }) {
			return e.fieldError(ref.Field, errs.ErrInvalid,
				"its ondelete tag needs the index that would be dropped: change the tags with Redeclare")
		}
	}
	return nil
}

// WithRefsRetargeted returns a copy whose references to one entity lead to another, and
// whether it has any such reference.
func (e *Entity) WithRefsRetargeted(from, to string) (next *Entity, changed bool) {
	next = e.Clone()
	for i, ref := range e.Refs {
		if ref.Entity == from {
			next.Refs[i].Entity = to
			changed = true
		}
	}
	return next, changed
}
