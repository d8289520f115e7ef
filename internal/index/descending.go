package index

import (
	"slices"

	"github.com/kvmap/kvmap/internal/format/tuple"
)

// A query breaks ties by key in the direction of its last field, and entries end with a record
// key that ascends. So the last column always ascends too: A+-B is stored as -A+B would be,
// and a backward scan gives its declared order.

// StoredBackwards reports whether the entries are in the reverse of the declared order.
func (x *Index) StoredBackwards() bool {
	return slices.Contains(x.Descending, x.Fields[len(x.Fields)-1])
}

// Inverted reports whether entries hold a column as [tuple.AppendDescending] encodes it.
func (x *Index) Inverted(column int) bool { return x.inverted[column] }

// CutColumn takes the part of an entry's key that starts with a column. It returns the
// column's value, as its path gives it or hashed, and what follows. Both are nil if the key has no more.
func (x *Index) CutColumn(column int, key []byte) (value, rest []byte) {
	if x.inverted[column] {
		return tuple.CutDescending(key)
	}
	rest, err := tuple.Skip(key, x.widths[column])
	if err != nil {
		return nil, nil
	}
	return key[:len(key)-len(rest)], rest
}
