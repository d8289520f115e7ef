package planner

import (
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/format/crypt"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/index"
	"github.com/kvmap/kvmap/internal/query/cond"
)

// Table is an entity as the planner sees it. It is safe for concurrent use.
type Table struct {
	Entity *catalog.Entity
	// declared has the names and Go types that conditions are written in.
	declared *shape.Type
	fields   *cond.Fields
	// Ordered says that the store scans in key order, and so can scan a range.
	Ordered bool
	// Cipher encrypts the page cursors of an encrypted entity. It is set before the table is shared.
	Cipher *crypt.Cipher
	// paths are what the planner chooses from. The first is the primary one.
	paths []*AccessPath
	// partialPaths are those of them that are partial indexes.
	partialPaths []*AccessPath
	// zeroRefs has the encoded zero value of each optional reference in a unique index.
	zeroRefs [][]byte
	cache    choiceCache
}

// AccessPath is a space whose keys are sorted by some columns: an index, or the
// records themselves.
type AccessPath struct {
	Space   string
	Index   *index.Index // nil for the records
	columns []cond.Column
	// recordKey is what an index's plain entries end with.
	recordKey *doc.Path
}

// NewTable returns the table for an entity in a store that is ordered or not.
// Conditions name fields as the declared type does.
func NewTable(e *catalog.Entity, declared *shape.Type, key *doc.Path, indexes []*index.Index, ordered bool) *Table {
	t := &Table{Entity: e, declared: declared, fields: cond.NewFields(e.Type, declared, e.Folded), Ordered: ordered}
	t.paths = []*AccessPath{{Space: e.Name, columns: []cond.Column{cond.NewColumn(key)}}}
	if key.Type.Kind == shape.Struct {
		t.paths = append(t.paths, t.pathByKeyParts())
	}
	for _, x := range indexes {
		if x.Building {
			continue // it may lack older records
		}
		if x.LacksKey() {
			continue
		}
		if !e.InForce(x.Index) {
			continue // it folds other fields than the query does
		}
		path := &AccessPath{Space: x.Space, Index: x, recordKey: key}
		for _, c := range x.Columns {
			path.columns = append(path.columns, cond.NewColumn(c))
		}
		for _, zero := range x.ZeroRefs {
			if x.Unique && zero != nil {
				t.zeroRefs = append(t.zeroRefs, zero)
			}
		}
		t.paths = append(t.paths, path)
		if x.Partial() {
			t.partialPaths = append(t.partialPaths, path)
		}
	}
	return t
}

// inverted reports whether the path's keys descend by a column.
func (path *AccessPath) inverted(column int) bool {
	return path.Index != nil && path.Index.Inverted(column)
}

// cutColumn splits the value of a column off the part of a key that starts with it.
func (path *AccessPath) cutColumn(column int, key []byte) (value, rest []byte) {
	if path.Index != nil {
		return path.Index.CutColumn(column, key)
	}
	return cutTuple(key, len(path.columns[column].Scalars))
}

// CutColumns splits the first n columns off one of the path's keys.
func (path *AccessPath) CutColumns(n int, key []byte) (values, rest []byte) {
	rest = key
	for i := range n {
		_, rest = path.cutColumn(i, rest)
	}
	return key[:len(key)-len(rest)], rest
}

// CutValues splits all the columns off one of the path's keys.
func (path *AccessPath) CutValues(key []byte) (values, rest []byte) {
	return path.CutColumns(len(path.columns), key)
}

// pathByKeyParts returns the records with a column for each field of a struct key,
// so that conditions on its leading fields narrow a scan.
func (t *Table) pathByKeyParts() *AccessPath {
	path := &AccessPath{Space: t.Entity.Name}
	for _, name := range t.key().Scalars {
		part, _ := doc.Resolve(t.Entity.Type, name, false) // the names come from this type
		path.columns = append(path.columns, cond.NewColumn(part))
	}
	return path
}

// Primary returns the records, with their whole key as the one column.
func (t *Table) Primary() *AccessPath { return t.paths[0] }

func (t *Table) key() cond.Column { return t.Primary().columns[0] }

// describe names an access path by its Go fields.
func (t *Table) describe(path *AccessPath) string {
	if path.Index == nil {
		return "key"
	}
	name := path.Index.NameInPlan(func(field string) string { return t.declared.GoPath(strings.Split(field, ".")) })
	if path.Index.Unique {
		return "unique index " + name
	}
	return "index " + name
}
