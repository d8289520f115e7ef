package stores

import "github.com/kvmap/kvmap/internal/errs"

// The kinds of error that drivers return, for errors.Is. They are the same values
// as package mapper's. A failure of no such kind, such as a wrong password or a
// full disk, is returned as it is.
var (
	// ErrConflict is a check that failed. Commit returns it as a [*CheckError].
	ErrConflict = errs.ErrConflict
	// ErrInvalid is the caller's mistake, such as a malformed URL or a write to a read-only store.
	ErrInvalid = errs.ErrInvalid
	// ErrUnsupported is a request beyond the store's capabilities, or a server whose settings do not suit.
	ErrUnsupported = errs.ErrUnsupported
	// ErrTooLarge is a key, a value or a batch above the store's limit.
	ErrTooLarge = errs.ErrTooLarge
	// ErrCorrupt is damage to stored bytes.
	ErrCorrupt = errs.ErrCorrupt
	// ErrUnknownOutcome is a commit that may or may not have been applied.
	ErrUnknownOutcome = errs.ErrUnknownOutcome
	// ErrUnavailable is an engine that cannot be reached. Nothing was written.
	ErrUnavailable = errs.ErrUnavailable
	// ErrTooOld is a position from which a log cannot be followed without a gap.
	ErrTooOld = errs.ErrTooOld
	// ErrClosed is a call after Close.
	ErrClosed = errs.ErrClosed
	// ErrSnapshotLost is a read of a [Snapshot] that the engine has ended.
	ErrSnapshotLost = errs.ErrSnapshotLost
)

// ErrNoSnapshots is the [ErrUnsupported] of [OpenSnapshot] for a store that has none.
var ErrNoSnapshots = errs.New(ErrUnsupported, "the store has no snapshots")

// Errorf returns an error that matches kind, such as [ErrCorrupt], under errors.Is.
// Its text is the formatted text alone, so that should name the cause. As with
// fmt.Errorf, the format may wrap the engine's own error with %w.
func Errorf(kind error, format string, args ...any) error {
	return errs.New(kind, format, args...)
}
