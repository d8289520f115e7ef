package index

import (
	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/format/doc"
)

// kind is what differs between kinds of index. The rest of the engine sees only an
// index's columns, by which the planner matches it to conditions, and its entries.
type kind interface {
	// column returns what the index compares of one of its fields, given the plain values.
	column(def catalog.Index, values *doc.Path) *doc.Path
	// addEntries appends a record's entries to es.List, in any order and with any repeats.
	addEntries(es *Entries, x *Index, recordKey, document []byte) error
}

// kinds has each kind that catalog.Entity.Check accepts.
var kinds = map[catalog.IndexKind]kind{
	catalog.ValuesIndex: valuesKind{},
	catalog.WordsIndex:  wordsKind{},
}
