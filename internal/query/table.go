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

// Table is an entity as the planner sees it. It is safe for concurrent use.
type Table struct {
	entity *catalog.Entity
	// declared has the names and Go types that conditions are written in.
	declared *shape.Type
	// ordered says that the store scans in key order, and so can scan a range.
	ordered bool
	// paths are what the planner chooses from. The first is the primary one.
	paths []*accessPath
	// fields caches resolved names. The map is replaced, never changed.
	fields atomic.Pointer[map[string]*field]
}

// accessPath is a space whose keys are sorted by some columns: an index, or the
// records themselves.
type accessPath struct {
	space   string
	index   *index.Index // nil for the records
	columns []column
}

// column is a field that an access path or a query sorts by.
type column struct {
	*doc.Path
	// scalars names the values that make up the field, one for each element of its
	// tuple. A struct has several, and other fields have only their own name.
	scalars []string
}

func newColumn(p *doc.Path) column {
	c := column{Path: p}
	if p.Type.Width() == 0 {
		return c
	}
	p.Type.Leaves([]string{p.Name}, func(names []string, _ *shape.Type) {
		c.scalars = append(c.scalars, strings.Join(names, "."))
	})
	return c
}

// NewTable returns the table for an entity in a store that is ordered or not.
// Conditions name fields as the declared type does.
func NewTable(e *catalog.Entity, declared *shape.Type, key *doc.Path, indexes []*index.Index, ordered bool) *Table {
	t := &Table{entity: e, declared: declared, ordered: ordered}
	t.fields.Store(&map[string]*field{})
	t.paths = []*accessPath{{space: e.Name, columns: []column{newColumn(key)}}}
	if key.Type.Kind == shape.Struct {
		t.paths = append(t.paths, t.pathByKeyParts())
	}
	for _, x := range indexes {
		if x.Building {
			continue // it may lack older records
		}
		path := &accessPath{space: x.Space, index: x}
		for _, c := range x.Columns {
			path.columns = append(path.columns, newColumn(c))
		}
		t.paths = append(t.paths, path)
	}
	return t
}

// pathByKeyParts returns the records with a column for each field of a struct key,
// so that conditions on its leading fields narrow a scan.
func (t *Table) pathByKeyParts() *accessPath {
	path := &accessPath{space: t.entity.Name}
	for _, name := range t.key().scalars {
		part, _ := doc.Resolve(t.entity.Type, name, false) // the names come from this type
		path.columns = append(path.columns, newColumn(part))
	}
	return path
}

// primary returns the records, with their whole key as the one column.
func (t *Table) primary() *accessPath { return t.paths[0] }

func (t *Table) key() column { return t.primary().columns[0] }

// field is a field that a query names.
type field struct {
	column
	// elements leads to each element of a list. For other fields it is the same as Path.
	elements *doc.Path
	declared *shape.Type
}

// maxCachedFields bounds Table.fields, since a recursive type has endless paths.
const maxCachedFields = 1000

// field resolves a dotted path of Go names.
func (t *Table) field(name string) (*field, error) {
	cached := *t.fields.Load()
	if f := cached[name]; f != nil {
		return f, nil
	}
	storedNames, declared, err := t.declared.Lookup(name)
	if err != nil {
		return nil, err
	}
	whole, err := doc.Resolve(t.entity.Type, strings.Join(storedNames, "."), false)
	if err != nil {
		return nil, err
	}
	f := &field{column: newColumn(whole), declared: declared}
	f.elements, _ = doc.Resolve(t.entity.Type, whole.Name, true) // the name has just resolved
	if len(cached) < maxCachedFields {
		cached = maps.Clone(cached)
		cached[strings.Clone(name)] = f
		t.fields.Store(&cached)
	}
	return f, nil
}

// describe names an access path by its Go fields.
func (t *Table) describe(path *accessPath) string {
	if path.index == nil {
		return "key"
	}
	fields := slices.Clone(path.index.Fields)
	for i, f := range fields {
		fields[i] = t.declared.GoPath(strings.Split(f, "."))
	}
	if path.index.Unique {
		return "unique index " + strings.Join(fields, "+")
	}
	return "index " + strings.Join(fields, "+")
}
