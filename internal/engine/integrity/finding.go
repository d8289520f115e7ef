// Package integrity compares a store's records with their indexes and references, and
// builds and repairs indexes. All of it runs while others read and write.
package integrity

import (
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/index"
	"github.com/kvmap/kvmap/stores"
)

// Fault is a kind of problem. Package mapper documents them for users.
type Fault uint8

// The faults.
const (
	BadRecord Fault = iota + 1
	MissingEntry
	StaleEntry
	BrokenRef
	DanglingRef
)

// Finding is a problem in one stored entry.
type Finding struct {
	Fault Fault
	errs.Error
	// Entry is the index entry for StaleEntry, and otherwise the record.
	Entry stores.Entry
	// index is the one that lacks the record, for MissingEntry.
	index *index.Index
}

func errorIn(s *entity.Schema, key []byte, field string, err error) errs.Error {
	return errs.Error{Entity: s.Name, Key: s.KeyValue(key), Field: field, Err: s.Redact(err)}
}
