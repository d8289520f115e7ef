package adminwire

import (
	"context"
	"errors"
	"slices"

	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/cli/edit"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/stores"
)

// ErrNoWrites is the error of a write to a program that allows none.
var ErrNoWrites = errs.New(errs.ErrInvalid, "the program allows no writes through its admin handler: set Writes in its admin.Config")

// kinds names the errors that a command's logic, hints or exit code depend on.
var kinds = map[string]error{
	"not_found":         errs.ErrNotFound,
	"exists":            errs.ErrExists,
	"conflict":          errs.ErrConflict,
	"referenced":        errs.ErrReferenced,
	"invalid":           errs.ErrInvalid,
	"constraint":        errs.ErrConstraint,
	"schema":            errs.ErrSchema,
	"unsupported":       errs.ErrUnsupported,
	"too_large":         errs.ErrTooLarge,
	"damaged":           errs.ErrCorrupt,
	"unknown_outcome":   errs.ErrUnknownOutcome,
	"snapshot_lost":     errs.ErrSnapshotLost,
	"unavailable":       errs.ErrUnavailable,
	"too_old":           errs.ErrTooOld,
	"timeout":           context.DeadlineExceeded,
	"no_snapshots":      stores.ErrNoSnapshots,
	"read_only":         ErrNoWrites,
	"changed":           edit.ErrChanged,
	"occupied":          untyped.ErrOccupied,
	"would_cascade":     untyped.ErrWouldCascade,
	"no_zone":           jsondoc.ErrNoZone,
	"interrupted":       context.Canceled,
	"no_upload":         ErrNoUpload,
	"entity_exists":     dump.ErrEntityExists,
	"import_unfinished": dump.ErrUnfinished,
	"null":              jsondoc.ErrNull,
}

// Failure is an error as it travels. It has the text of the original, and matches the same kinds.
type Failure struct {
	Text  string
	Kinds []string
}

// NewFailure returns nil for nil.
func NewFailure(err error) *Failure {
	if err == nil {
		return nil
	}
	f := &Failure{Text: err.Error()}
	for name, kind := range kinds {
		if errors.Is(err, kind) {
			f.Kinds = append(f.Kinds, name)
		}
	}
	return f
}

func (f *Failure) Error() string { return f.Text }

// Is ignores the kinds that only a newer release knows.
func (f *Failure) Is(target error) bool {
	return slices.ContainsFunc(f.Kinds, func(name string) bool { return errors.Is(kinds[name], target) })
}
