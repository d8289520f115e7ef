package mapper

import "github.com/kvmap/kvmap/internal/errs"

// The kinds of failure, for errors.Is.
var (
	// ErrNotFound says that no record has the key, or matches the query.
	ErrNotFound = errs.ErrNotFound
	// ErrExists says that a key or a unique value is taken.
	ErrExists = errs.ErrExists
	// ErrConflict says that a version is out of date, or that a transaction gave
	// up after losing to others too often.
	ErrConflict = errs.ErrConflict
	// ErrReferenced says that ondelete=restrict forbids a deletion.
	ErrReferenced = errs.ErrReferenced
	// ErrInvalid says that a tag, a value or a call is wrong.
	ErrInvalid = errs.ErrInvalid
	// ErrConstraint says that the data breaks a rule: Validate refuses it, a reference
	// has no target, or a required one is zero. It is also an ErrInvalid.
	ErrConstraint = errs.ErrConstraint
	// ErrSchema says that the program's type does not fit what is stored.
	ErrSchema = errs.ErrSchema
	// ErrUnsupported says that the store or the program lacks a feature.
	ErrUnsupported = errs.ErrUnsupported
	// ErrTooLarge says that a limit was passed. Nothing was written, or in a
	// PartialError nothing of that record.
	ErrTooLarge = errs.ErrTooLarge
	// ErrCorrupt says that stored data is damaged.
	ErrCorrupt = errs.ErrCorrupt
	// ErrUnknownOutcome says that a commit may or may not have happened. Keys
	// that were assigned stay in the caller's structs, so that it can look.
	ErrUnknownOutcome = errs.ErrUnknownOutcome
	// ErrUnavailable says that the store cannot be reached, and that nothing was written.
	// A call that makes several commits, such as Import, keeps the earlier ones.
	ErrUnavailable = errs.ErrUnavailable
	// ErrTooOld says that the log of changes no longer reaches back to a cursor, or that
	// a migration or a restore has replaced the records. List them again.
	ErrTooOld = errs.ErrTooOld
	// ErrClosed says that the DB is closed, or that the transaction has ended.
	ErrClosed = errs.ErrClosed
	// ErrSnapshotLost says that the store ended the snapshot of a View, as it does
	// when a connection breaks. A new View can read again.
	ErrSnapshotLost = errs.ErrSnapshotLost
	// ErrSkipped says, in a PartialError, that a record was not written because
	// one that it refers to failed, or because too many others got no answer.
	ErrSkipped = errs.ErrSkipped
)

var errNilArgument = errs.New(ErrInvalid, "the function or sequence is nil")

// Error says where a failure happened. Get it with errors.As, by pointer.
//
//	type Error struct {
//		Entity, Field string
//		Key           any
//		Err           error
//	}
//
// Any but Err may be unset. Its text shows only the start of a long key, which
// may be a secret.
type Error = errs.Error

// PartialError lists the records that failed in a write of several on an unordered
// store, which does each on its own. Get it with errors.As, by pointer.
//
//	type PartialError struct {
//		Failed []*Error // each with its Entity and Key
//	}
//
// The other records were written, and keep their new keys and versions. Import
// and Query.Delete stop after the batch that failed. errors.Is matches the error
// of any record in the list.
type PartialError = errs.PartialError
