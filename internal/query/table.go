package query

import (
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/index"
)

// Table is an entity as the planner sees it.
type Table struct {
	entity *catalog.Entity
	// declared has the names and Go types that conditions are written in.
	declared *shape.Type
	ordered  bool
	// ways[0] is the records themselves, by their whole key.
	ways   []*way
	fields atomic.Pointer[map[string]*field]
}

// way is a space that is sorted by columns: an index, or the records.
type way struct {
	space   string
	index   *index.Index // nil for the records
	columns []column
}

// column is a field that a way or a query sorts by.
type column struct {
	*doc.Path
	// leaves names the values that it is compared by: a struct has several.
	leaves []string
}

func newColumn(p *doc.Path) column {
	c := column{Path: p}
	if p.Type.Width() > 0 {
		p.Type.Leaves([]string{p.Name}, func(names []string, _ *shape.Type) { c.leaves = append(c.leaves, strings.Join(names, ".")) })
	}
	return c
}

// NewTable returns the table for an entity in a store that is ordered or not.
// Conditions name fields as the declared type does.
func NewTable(e *catalog.Entity, declared *shape.Type, key *doc.Path, indexes []*index.Index, ordered bool) *Table {
	t := &Table{entity: e, declared: declared, ordered: ordered}
	t.fields.Store(&map[string]*field{})
	whole := newColumn(key)
	t.ways = []*way{{space: e.Name, columns: []column{whole}}}
	if key.Type.Kind == shape.Struct {
		parts := &way{space: e.Name}
		for _, leaf := range whole.leaves {
			path, _ := doc.Resolve(e.Type, leaf, false) // the names are the type's own
			parts.columns = append(parts.columns, newColumn(path))
		}
		t.ways = append(t.ways, parts)
	}
	for _, x := range indexes {
		if x.Building {
			continue
		}
		w := &way{space: x.Space, index: x}
		for _, path := range x.Columns {
			w.columns = append(w.columns, newColumn(path))
		}
		t.ways = append(t.ways, w)
	}
	return t
}

func (t *Table) key() column { return t.ways[0].columns[0] }

// field is a field that a query names.
type field struct {
	column
	// elements is the same as the column's path, unless the field is a list.
	elements *doc.Path
	declared *shape.Type
}

// field resolves a dotted path of Go names, once for each.
func (t *Table) field(name string) (*field, error) {
	known := *t.fields.Load()
	if f := known[name]; f != nil {
		return f, nil
	}
	names, declared, err := t.declared.Lookup(name)
	if err != nil {
		return nil, err
	}
	whole, err := doc.Resolve(t.entity.Type, strings.Join(names, "."), false)
	if err != nil {
		return nil, err
	}
	f := &field{column: newColumn(whole), declared: declared}
	f.elements, _ = doc.Resolve(t.entity.Type, whole.Name, true)
	const most = 1000 // a type that contains itself has endless paths
	if len(known) < most {
		known = maps.Clone(known)
		known[strings.Clone(name)] = f
		t.fields.Store(&known)
	}
	return f, nil
}

// name describes a way in Go names.
func (t *Table) name(w *way) string {
	if w.index == nil {
		return "key"
	}
	fields := slices.Clone(w.index.Fields)
	for i, f := range fields {
		fields[i] = t.declared.GoPath(strings.Split(f, "."))
	}
	if w.index.Unique {
		return "unique index " + strings.Join(fields, "+")
	}
	return "index " + strings.Join(fields, "+")
}
