// Package observe tells a DB's observers of its calls and of its work in the background.
//
// A [Call] travels in the ctx, so that the code which reads or reruns adds to its counts
// without knowing which public call it serves.
package observe

import (
	"context"
	"errors"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
)

// Observer is documented as mapper.Observer.
type Observer interface {
	Start(ctx context.Context, e Event) context.Context
	End(ctx context.Context, e Event)
}

// Event is documented as mapper.Event.
type Event struct {
	Op, Entity, Store string
	Background        bool
	Start             time.Time

	Duration               time.Duration
	Plan                   string
	FullScan               bool
	Scanned, Returned      int
	Runs                   int
	CacheHits, CacheMisses int
	Lag                    time.Duration
	ErrKind                string
	Err                    error
}

// ErrPanicked is the error of a call that a panic or runtime.Goexit ended.
var ErrPanicked = errors.New("the call panicked")

// kinds is in order of precedence, since an error may match several.
var kinds = []struct {
	err  error
	name string
}{
	{errs.ErrUnknownOutcome, "unknown_outcome"},
	{errs.ErrCorrupt, "corrupt"},
	{errs.ErrUnavailable, "unavailable"},
	{errs.ErrConflict, "conflict"},
	{errs.ErrExists, "exists"},
	{errs.ErrReferenced, "referenced"},
	{errs.ErrConstraint, "constraint"},
	{errs.ErrNotFound, "not_found"},
	{errs.ErrSchema, "schema"},
	{errs.ErrUnsupported, "unsupported"},
	{errs.ErrTooLarge, "too_large"},
	{errs.ErrTooOld, "too_old"},
	{errs.ErrSnapshotLost, "snapshot_lost"},
	{errs.ErrClosed, "closed"},
	{errs.ErrInvalid, "invalid"},
	{context.Canceled, "canceled"},
	{context.DeadlineExceeded, "deadline_exceeded"},
	{ErrPanicked, "panic"},
}

// Kind names the kind of an error with one of a few fixed words, and is "" for nil.
func Kind(err error) string {
	if err == nil {
		return ""
	}
	for _, kind := range kinds {
		if errors.Is(err, kind.err) {
			return kind.name
		}
	}
	return "other"
}
