// Package index derives a record's index entries from its document.
//
// An entry has one of two forms:
//
//   - A plain entry's key is the indexed values and then the record's key. Its value
//     is empty.
//   - A unique entry's key is the indexed values alone, so that two records cannot
//     both have it. Its value is the record's key.
//
// Which values a record has in an index is up to the index's kind (kind.go).
// A unique index has plain entries too, for values that may repeat: see [Index.HasUniqueEntry].
package index

import (
	"bytes"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/format/crypt"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/internal/query/cond"
	"github.com/kvmap/kvmap/stores"
)

// Index is an index of the catalog, with its fields resolved in the entity's type.
type Index struct {
	catalog.Index
	Space string
	// Columns has the path of each field. For a list it leads to the elements.
	Columns []*doc.Path
	// ZeroRefs has the encoded zero value of each column in Optional, and nil for the others.
	ZeroRefs [][]byte
	// Predicates are Where, bound.
	Predicates []cond.Predicate

	kind kind
	// inverted says of each column whether entries hold it descending.
	inverted []bool
	// domains has what sets the hashes of each hashed column apart, and nil for the other columns.
	domains  [][]byte
	cipher   *crypt.Cipher
	lacksKey bool
	// listColumn is the column that is a list, or -1. An index has one at most.
	listColumn int
	// widths has the number of tuple elements in each column, and totalWidth their sum.
	widths     []int
	totalWidth int
}

// New prepares an index of e. The cipher is nil unless e is encrypted and its key is known.
func New(e *catalog.Entity, def catalog.Index, cipher *crypt.Cipher) (*Index, error) {
	x := &Index{Index: def, Space: e.IndexSpace(def.ID), listColumn: -1, ZeroRefs: make([][]byte, len(def.Fields))}
	x.kind = kinds[def.Kind]
	x.cipher = cipher
	x.domains = make([][]byte, len(def.Fields))
	for i, field := range def.Fields {
		path, err := doc.Resolve(e.Type, field, true)
		if err != nil {
			return nil, err
		}
		path = x.kind.column(def, path)
		if path.Many {
			x.listColumn = i
		}
		if slices.Contains(def.Optional, field) {
			x.ZeroRefs[i] = doc.ZeroTuple(path.Type)
		}
		x.Columns = append(x.Columns, path)
		hashed := !e.IsClear(field)
		if hashed {
			x.domains[i] = columnDomain(def, i)
			x.lacksKey = cipher == nil
		}
		inverted := !hashed && slices.Contains(def.Descending, field) != x.StoredBackwards()
		width := path.Type.Width()
		if inverted || hashed {
			width = 1
		}
		x.inverted = append(x.inverted, inverted)
		x.widths = append(x.widths, width)
		x.totalWidth += width
	}
	predicates, err := cond.BindIndex(e.Type, def)
	if err != nil {
		return nil, err
	}
	x.Predicates = predicates
	return x, nil
}

// HasUniqueEntry reports whether some values, one for each column and encoded as in a key, get
// a unique entry.
// It does in a unique index, unless one of the values is nil or a zero reference.
// Those mean "no value", which any number of records may have.
func (x *Index) HasUniqueEntry(values []byte) bool {
	if !x.Unique {
		return false
	}
	for i := range x.Columns {
		value, rest := x.CutColumn(i, values)
		if x.Hashed(i) && isHashOfNoValue(value) || !x.Hashed(i) && x.isNoValue(i, value) {
			return false
		}
		values = rest
	}
	return true
}

func (x *Index) isNoValue(column int, value []byte) bool {
	if x.Columns[column].Nullable && tuple.IsNil(value) {
		return true
	}
	return x.ZeroRefs[column] != nil && bytes.Equal(value, x.ZeroRefs[column])
}

// RecordKey returns the key of the record that a stored entry is for.
func (x *Index) RecordKey(e stores.Entry) ([]byte, error) {
	if len(e.Value) > 0 {
		return e.Value, nil
	}
	return tuple.Skip(e.Key, x.totalWidth)
}
