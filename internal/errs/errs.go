// Package errs holds the kinds of error that every layer shares, and adds to an error
// the entity, record and field that it is about.
package errs

import (
	"errors"
	"fmt"
)

// The kinds of failure. Package mapper documents them for users.
var (
	ErrNotFound       = errors.New("not found")
	ErrExists         = errors.New("already exists")
	ErrConflict       = errors.New("conflict")
	ErrReferenced     = errors.New("still referenced")
	ErrInvalid        = errors.New("invalid")
	ErrSchema         = errors.New("schema mismatch")
	ErrUnsupported    = errors.New("unsupported")
	ErrTooLarge       = errors.New("too large")
	ErrCorrupt        = errors.New("damaged data")
	ErrUnknownOutcome = errors.New("the commit may or may not have happened")
	ErrClosed         = errors.New("closed")
	ErrSnapshotLost   = errors.New("the store has ended the snapshot")
	ErrUnavailable    = errors.New("the store cannot be reached")
	ErrTooOld         = errors.New("the log does not reach back that far")
)

// ErrConstraint is the kind of ErrInvalid in which the data breaks a rule.
var ErrConstraint = New(ErrInvalid, "constraint violated")

// New returns an error that matches kind under errors.Is and reads as the
// formatted text alone. The format may wrap further errors with %w.
func New(kind error, format string, args ...any) error {
	return &kindError{kind: kind, error: fmt.Errorf(format, args...), redacted: formatRedacted(format, args)}
}

// kindError is an error that also matches a kind, without showing it in its text.
type kindError struct {
	error
	kind error
	// redacted is the text without its private parts, or "" if it has none.
	redacted string
}

func (e *kindError) Unwrap() []error { return []error{e.kind, e.error} }
