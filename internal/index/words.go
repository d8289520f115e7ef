package index

import (
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/tuple"
)

// MaxText is the most bytes that a record may have in a field with an index of words.
// It bounds the entries that one write makes.
const MaxText = 1 << 20

// wordsKind has a plain entry for each word of one field.
type wordsKind struct{}

func (wordsKind) column(_ catalog.Index, values *doc.Path) *doc.Path { return values.Words() }

func (wordsKind) addEntries(es *Entries, x *Index, recordKey, document []byte) error {
	column := x.Columns[0]
	size := 0
	if err := column.EachText(document, func(s []byte) { size += len(s) }); err != nil {
		return err
	}
	if size > MaxText {
		return errs.New(errs.ErrTooLarge,
			"its text has %d bytes, and an index of words takes up to %d: divide it among several records", size, MaxText)
	}
	return column.EachWord(document, func(word []byte) {
		start := len(es.buffer)
		es.buffer = tuple.AppendString(es.buffer, word)
		if x.Hashed(0) {
			es.buffer = x.AppendHash(es.buffer[:start], 0, es.buffer[start:])
		}
		es.buffer = append(es.buffer, recordKey...)
		es.List = append(es.List, Entry{Key: slices.Clip(es.buffer[start:])})
	})
}
