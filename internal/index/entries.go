package index

import (
	"bytes"
	"slices"

	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/query/cond"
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
	buffer  []byte
	matcher cond.Matcher
}

// Recycled returns an empty Entries that takes over the memory of es.
func (es *Entries) Recycled() Entries {
	return Entries{List: mem.Recycle(es.List), buffer: mem.Recycle(es.buffer)}
}

// Derive sets the list to the entries of a record. A nil document, for no record, has none,
// and nor has a record that fails the condition of a partial index.
func (es *Entries) Derive(x *Index, recordKey, document []byte) error {
	es.List = es.List[:0]
	es.buffer = es.buffer[:0]
	if document == nil {
		return nil
	}
	if x.lacksKey {
		return errNoKey
	}
	if len(x.Predicates) > 0 {
		matches, err := es.matcher.MatchesAll(x.Predicates, document)
		if err != nil || !matches {
			return err
		}
	}
	err := x.kind.addEntries(es, x, recordKey, document)
	if len(es.List) < 2 {
		return err
	}
	// The list is put in order even after an error, so that Has still works on it.
	slices.SortFunc(es.List, func(a, b Entry) int { return bytes.Compare(a.Key, b.Key) })
	es.List = slices.CompactFunc(es.List, func(a, b Entry) bool { return bytes.Equal(a.Key, b.Key) })
	return err
}

// Has reports whether the list has an entry with a key.
func (es *Entries) Has(key []byte) bool {
	_, found := slices.BinarySearchFunc(es.List, key, func(e Entry, key []byte) int { return bytes.Compare(e.Key, key) })
	return found
}
