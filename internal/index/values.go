package index

import (
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/tuple"
)

// valuesKind has one entry for the values of its fields or, if one of those is a list,
// one for each element.
type valuesKind struct{}

func (valuesKind) column(def catalog.Index, values *doc.Path) *doc.Path {
	return values.Folding(def.Folded)
}

func (valuesKind) addEntries(es *Entries, x *Index, recordKey, document []byte) error {
	if x.listColumn < 0 {
		return es.add(x, recordKey, document, nil)
	}
	return x.Columns[x.listColumn].Each(document, func(element []byte) error {
		return es.add(x, recordKey, document, element)
	})
}

// add appends one entry. element is the value for the list column, if there is one.
func (es *Entries) add(x *Index, recordKey, document, element []byte) (err error) {
	buffer := es.buffer
	start := len(buffer)
	for i, column := range x.Columns {
		columnStart := len(buffer)
		if column.Many {
			buffer, err = column.AppendValue(buffer, element)
		} else {
			buffer, err = column.AppendTuple(buffer, document)
		}
		if err != nil {
			return err
		}
		if x.Hashed(i) {
			buffer = x.AppendHash(buffer[:columnStart], i, buffer[columnStart:])
		}
		if x.inverted[i] {
			buffer = tuple.AppendDescending(buffer[:columnStart], buffer[columnStart:])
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
