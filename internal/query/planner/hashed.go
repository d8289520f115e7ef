package planner

import (
	"slices"

	"github.com/kvmap/kvmap/internal/query/span"
)

// A hashed column of an index finds listed values, and nothing else. Its entries are
// in an order that no query asks for.

// hashScalars stands for a hashed column in the order of a scan. No field has such a name.
var hashScalars = []string{"\x00hash"}

func (path *AccessPath) hashed(column int) bool {
	return path.Index != nil && path.Index.Hashed(column)
}

// scannedScalars returns the scalars that a column sorts the path's keys by.
func (path *AccessPath) scannedScalars(column int) []string {
	if path.hashed(column) {
		return hashScalars
	}
	return path.columns[column].Scalars
}

// canFind reports whether the keys with some values in a column can be told by their bytes.
func (path *AccessPath) canFind(column int, values span.Set) bool {
	return !path.hashed(column) || values.OnlyPoints()
}

// stored returns some values of a column as the path's keys have them. canFind must hold.
func (path *AccessPath) stored(column int, values span.Set) span.Set {
	if path.inverted(column) {
		return span.Descending(values)
	}
	if !path.hashed(column) {
		return values
	}
	hashes := make(span.Set, len(values))
	for i, value := range values {
		hashes[i] = span.Point(path.Index.AppendHash(nil, column, value.Lo))
	}
	return span.Normalize(hashes)
}

// KeyPrefix returns what the path's keys begin with, if their first column has a value.
func (path *AccessPath) KeyPrefix(value []byte) []byte {
	if !path.hashed(0) {
		return value
	}
	return slices.Clip(path.Index.AppendHash(nil, 0, value))
}
