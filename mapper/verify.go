package mapper

import (
	"context"

	"github.com/kvmap/kvmap/internal/engine/integrity"
)

// ProblemKind says what is wrong.
type ProblemKind uint8

const (
	// BadRecord is a record that fails its checksum or cannot be decoded. Delete
	// it, or put it again.
	BadRecord = ProblemKind(integrity.BadRecord)
	// MissingEntry is a record that an index lacks. Reindex repairs it.
	MissingEntry = ProblemKind(integrity.MissingEntry)
	// StaleEntry is an index entry that no record has. Reindex removes it.
	StaleEntry = ProblemKind(integrity.StaleEntry)
	// BrokenRef is a reference with an ondelete tag whose target is missing, or a
	// required one that is zero.
	BrokenRef = ProblemKind(integrity.BrokenRef)
	// DanglingRef is a reference without ondelete whose target is missing. It is
	// allowed: joins leave such keys out.
	DanglingRef = ProblemKind(integrity.DanglingRef)
)

func (k ProblemKind) String() string {
	return map[ProblemKind]string{
		BadRecord: "bad record", MissingEntry: "missing index entry", StaleEntry: "stale index entry",
		BrokenRef: "broken reference", DanglingRef: "dangling reference",
	}[k]
}

// Problem is something that Verify found.
type Problem struct {
	Kind          ProblemKind
	Entity, Field string
	Key           any
	Err           error
}

func (p Problem) String() string {
	return (&Error{Entity: p.Entity, Field: p.Field, Key: p.Key, Err: p.Err}).Error()
}

// Verify checks the checksums, indexes and references of every entity in the
// store, registered or not, and that a registered type can read its records. Others
// may write meanwhile. An error says which entities could not be checked, and comes
// with the problems found in the rest.
//
// On bolt and SQLite it checks the file's pages too. Damage to those can hide
// records, and is an error that matches ErrCorrupt.
func (db *DB) Verify(ctx context.Context) ([]Problem, error) {
	var findings []integrity.Finding
	err := db.observe(ctx, "verify", func(ctx context.Context) (err error) {
		findings, err = integrity.Verify(ctx, db.core())
		return err
	})
	var problems []Problem
	for _, f := range findings {
		problems = append(problems, Problem{ProblemKind(f.Fault), f.Entity, f.Field, f.Key, f.Err})
	}
	return problems, err
}

// Reindex rebuilds the named indexes, such as "City" or "City+Age", or all of
// the entity's if none is named. It works in place and in batches, so queries
// and writers carry on. On a scope it is ErrInvalid.
func (c *Collection[T, K]) Reindex(ctx context.Context, indexes ...string) error {
	if err := c.requireUnscoped("Reindex"); err != nil {
		return err
	}
	_, err := c.records.Observe(ctx, "reindex", func(ctx context.Context) (_ int, err error) {
		return 0, integrity.Reindex(ctx, c.records.Handle, indexes)
	})
	return err
}
