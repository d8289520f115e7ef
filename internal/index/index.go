// Package index derives a record's index entries from its document.
//
// An entry's key is the indexed values and then the record's key, and its value
// is empty. An entry that claims unique values has only those in its key, so
// that two records cannot both have it, and the record's key as its value.
package index

import (
	"bytes"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/stores"
)

// Index is an index of the catalog, ready for use.
type Index struct {
	catalog.Index
	Space   string
	Columns []*doc.Path

	many   int      // the column that is a list, or -1
	widths []int    // in tuple elements
	none   [][]byte // the zero of each optional column
	width  int
}

// Entry is one entry of an index.
type Entry struct {
	Key []byte
	// Claim says that Key has no record key, which is then the entry's value.
	Claim bool
}

// Value returns what is stored under the entry for the record with a key.
func (e Entry) Value(key []byte) []byte {
	if e.Claim {
		return key
	}
	return nil
}

// New prepares an index of e.
func New(e *catalog.Entity, def catalog.Index) (*Index, error) {
	x := &Index{Index: def, Space: e.IndexSpace(def.ID), many: -1, none: make([][]byte, len(def.Fields))}
	for i, field := range def.Fields {
		path, err := doc.Resolve(e.Type, field, true)
		if err != nil {
			return nil, err
		}
		if path.Many {
			x.many = i
		}
		if slices.Contains(def.Optional, field) {
			x.none[i] = doc.ZeroTuple(path.Type)
		}
		x.Columns, x.widths = append(x.Columns, path), append(x.widths, path.Type.Width())
		x.width += path.Type.Width()
	}
	return x, nil
}

// Name returns the stored names of the fields, joined by plus signs.
func (x *Index) Name() string { return strings.Join(x.Fields, "+") }

// Claims reports whether one record at most can have these values, one for each
// column. Nil and a zero reference do not count as values.
func (x *Index) Claims(values []byte) bool {
	if !x.Unique {
		return false
	}
	for i, width := range x.widths {
		if tuple.IsNil(values) && x.Columns[i].Nullable || x.none[i] != nil && sameValue(values, x.none[i], width) {
			return false
		}
		values, _ = tuple.Skip(values, width)
	}
	return true
}

// sameValue reports whether the first width elements of t are value.
func sameValue(t, value []byte, width int) bool {
	rest, _ := tuple.Skip(t, width)
	return bytes.Equal(t[:len(t)-len(rest)], value)
}

// RecordKey returns the key of the record that a stored entry is for.
func (x *Index) RecordKey(e stores.Entry) ([]byte, error) {
	if len(e.Value) > 0 {
		return e.Value, nil
	}
	return tuple.Skip(e.Key, x.width)
}

// Entries holds one record's entries in one index, and is reused for the next.
type Entries struct {
	// List is in order of the keys, each once.
	List []Entry
	keys []byte
}

// Derive sets the list to the entries of a record. A nil document has none.
func (es *Entries) Derive(x *Index, key, document []byte) error {
	es.List = es.List[:0]
	es.keys = es.keys[:0]
	switch {
	case document == nil:
		return nil
	case x.many < 0:
		return es.add(x, key, document, nil)
	}
	err := x.Columns[x.many].Each(document, func(element []byte) error { return es.add(x, key, document, element) })
	slices.SortFunc(es.List, func(a, b Entry) int { return bytes.Compare(a.Key, b.Key) })
	es.List = slices.CompactFunc(es.List, func(a, b Entry) bool { return bytes.Equal(a.Key, b.Key) })
	return err
}

func (es *Entries) add(x *Index, key, document, element []byte) (err error) {
	keys := es.keys
	for _, column := range x.Columns {
		if column.Many {
			keys, err = doc.AppendTuple(keys, column.Type, element)
		} else {
			keys, err = column.AppendTuple(keys, document)
		}
		if err != nil {
			return err
		}
	}
	claim := x.Claims(keys[len(es.keys):])
	if !claim {
		keys = append(keys, key...)
	}
	es.List = append(es.List, Entry{slices.Clip(keys[len(es.keys):]), claim})
	es.keys = keys
	return nil
}

// Has reports whether the list has an entry with a key.
func (es *Entries) Has(key []byte) bool {
	_, found := slices.BinarySearchFunc(es.List, key, func(e Entry, key []byte) int { return bytes.Compare(e.Key, key) })
	return found
}
