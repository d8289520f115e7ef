package catalog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/format/shape"
)

func (e *Entity) hasPlugin() bool {
	return slices.ContainsFunc(e.Codecs, func(codec string) bool { return !record.BuiltIn(codec) })
}

// goNames refuses a field whose Go name is not the one that a plugin wrote.
func (m *merger) goNames() (err error) {
	written := m.stored.Type
	if !m.stored.hasPlugin() {
		written = new(shape.Type)
		if !m.declared.hasPlugin() {
			return nil
		}
	}
	m.Entity.GoNames, err = goNames(m.stored.GoNames, written, m.declared.Type)
	return err
}

// goNames adds the declared type's names to those of the fields that a plugin
// may have written.
func goNames(known map[string]string, written, declared *shape.Type) (map[string]string, error) {
	w := nameWalk{names: map[string]string{}, seen: map[*shape.Type]bool{}}
	maps.Copy(w.names, known)
	return w.names, w.walk("", written, declared)
}

type nameWalk struct {
	names map[string]string
	seen  map[*shape.Type]bool
}

func (w nameWalk) walk(prefix string, written, declared *shape.Type) error {
	declared = declared.Innermost()
	if w.seen[declared] {
		return nil
	}
	w.seen[declared] = true
	defer delete(w.seen, declared)
	for _, f := range declared.Fields {
		path := prefix + f.Name
		inner := new(shape.Type)
		if old := written.Innermost().Field(f.Name); old != nil {
			if was := cmp.Or(w.names[path], f.Name); was != f.GoName {
				return errs.InField(f.GoName, errs.New(errs.ErrSchema,
					"a plugin codec has stored it under its Go name %s, and knows nothing of name tags: restore that name, or convert the records with a migration", was))
			}
			inner = old.Type
		} else if f.GoName != f.Name {
			w.names[path] = f.GoName
		}
		if err := w.walk(path+".", inner, f.Type); err != nil {
			return errs.InField(f.GoName, err)
		}
	}
	return nil
}
