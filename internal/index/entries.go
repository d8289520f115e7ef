package index

import (
	"bytes"
	"slices"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/mem"
)

// Entry is one entry of an index.
type Entry struct {
	Key []byte
	// Unique says that this is a unique entry, and not a plain one.
	Unique bool
}

// Value returns the value to store for the entry, given the key of its record.
func (e Entry) Value(recordKey []byte) []byte {
	if e.Unique {
		return recordKey
	}
	return nil
}

// Entries holds one record's entries in one index. The zero value is ready for use.
// Each Derive reuses its memory, so the keys from the call before are no longer valid.
type Entries struct {
	// List is sorted by key, and has no duplicates.
	List []Entry
	// buffer holds the keys, one after another.
	buffer []byte
}

// Recycled returns an empty Entries that takes over the memory of es.
func (es *Entries) Recycled() Entries {
	return Entries{List: mem.Recycle(es.List), buffer: mem.Recycle(es.buffer)}
}

// Derive sets the list to the entries of a record. That is one entry, or in an index
// on a list, one for each distinct element. A nil document, for no record, has none.
func (es *Entries) Derive(x *Index, recordKey, document []byte) error {
	es.List = es.List[:0]
	es.buffer = es.buffer[:0]
	if document == nil {
		return nil
	}
	if x.listColumn < 0 {
		return es.add(x, recordKey, document, nil)
	}
	err := x.Columns[x.listColumn].Each(document, func(element []byte) error {
		return es.add(x, recordKey, document, element)
	})
	// The list is put in order even after an error, so that Has still works on it.
	slices.SortFunc(es.List, func(a, b Entry) int { return bytes.Compare(a.Key, b.Key) })
	es.List = slices.CompactFunc(es.List, func(a, b Entry) bool { return bytes.Equal(a.Key, b.Key) })
	return err
}

// add appends one entry. element is the value for the list column, if there is one.
func (es *Entries) add(x *Index, recordKey, document, element []byte) (err error) {
	buffer := es.buffer
	start := len(buffer)
	for _, column := range x.Columns {
		if column.Many {
			buffer, err = doc.AppendTuple(buffer, column.Type, element)
		} else {
			buffer, err = column.AppendTuple(buffer, document)
		}
		if err != nil {
			return err
		}
	}
	unique := x.HasUniqueEntry(buffer[start:])
	if !unique {
		buffer = append(buffer, recordKey...)
	}
	es.List = append(es.List, Entry{Key: slices.Clip(buffer[start:]), Unique: unique})
	es.buffer = buffer
	return nil
}

// Has reports whether the list has an entry with a key.
func (es *Entries) Has(key []byte) bool {
	_, found := slices.BinarySearchFunc(es.List, key, func(e Entry, key []byte) int { return bytes.Compare(e.Key, key) })
	return found
}
