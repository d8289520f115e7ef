package catalog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// A plugin codec ignores name tags, and stores each field under its Go name. So once
// an entity has used a plugin, renaming a field in Go would lose its data, even if its
// stored name stays. Entity.GoNames lets Merge refuse that.

func (e *Entity) hasPlugin() bool {
	return slices.ContainsFunc(e.Codecs, func(codec string) bool { return !record.BuiltIn(codec) })
}

// NeedsType reports whether some records can be read only with a Go type.
func (e *Entity) NeedsType() bool { return e.hasPlugin() }

func (m *merger) mergeGoNames() error {
	if !m.stored.hasPlugin() && !m.declared.hasPlugin() {
		return nil
	}
	written := new(shape.Type)
	if m.stored.hasPlugin() {
		written = m.stored.Type
	}
	names, err := withGoNames(m.stored.GoNames, written, m.declared.Type)
	if err != nil {
		return err
	}
	m.result.Entity.GoNames = names
	return nil
}

// withGoNames returns a copy of known, with the Go names of the declared type's new
// fields. written has the fields that a plugin may have stored, and it is an error if
// one of those now has another Go name.
func withGoNames(known map[string]string, written, declared *shape.Type) (map[string]string, error) {
	w := goNameWalker{names: map[string]string{}, enclosing: typeSet{}}
	maps.Copy(w.names, known)
	if err := w.walk("", written, declared); err != nil {
		return nil, err
	}
	return w.names, nil
}

type goNameWalker struct {
	names     map[string]string
	enclosing typeSet
}

func (w goNameWalker) walk(prefix string, written, declared *shape.Type) error {
	declared = declared.Innermost()
	if w.enclosing[declared] {
		return nil
	}
	w.enclosing[declared] = true
	defer delete(w.enclosing, declared)
	for _, f := range declared.Fields {
		path := prefix + f.Name
		writtenType := new(shape.Type)
		if old := written.Innermost().Field(f.Name); old != nil {
			if oldName := cmp.Or(w.names[path], f.Name); oldName != f.GoName {
				return incompatible(f.GoName, "a plugin codec has stored it under its Go name %s, and knows nothing of name tags: "+
					"restore that name, or convert the records with a migration", oldName)
			}
			writtenType = old.Type
		} else if f.GoName != f.Name {
			w.names[path] = f.GoName
		}
		if err := w.walk(path+".", writtenType, f.Type); err != nil {
			return errs.InField(f.GoName, err)
		}
	}
	return nil
}
