package api

import (
	"context"
	"errors"
	"net/http"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/cli/edit"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
)

// The kinds of error that only the API has.
var (
	errReadOnly  = errors.New("writes are not allowed: set Writes in admin.Config, or give --writes to kvmap ui")
	errBusy      = errors.New("a Verify or a backup is running: wait for it to end")
	errLocked    = errors.New("no key opens the entity")
	errNoChanges = errors.New("the entity keeps no changes")
	errTooSlow   = errs.New(context.DeadlineExceeded, "the read took more than the limit of %v: narrow it, or use the command line", maxReadTime)
)

// kinds is in order of precedence, for an error of several.
var kinds = []struct {
	cause  error
	name   string
	status int
}{
	{errs.ErrUnknownOutcome, "unknown_outcome", http.StatusInternalServerError},
	{errReadOnly, "read_only", http.StatusForbidden},
	{edit.ErrChanged, "changed", http.StatusConflict},
	{errBusy, "busy", http.StatusConflict},
	{errLocked, "locked", http.StatusUnprocessableEntity},
	{errNoChanges, "no_changes", http.StatusUnprocessableEntity},
	{context.DeadlineExceeded, "timeout", http.StatusGatewayTimeout},
	{errs.ErrUnavailable, "unavailable", http.StatusServiceUnavailable},
	{errs.ErrClosed, "unavailable", http.StatusServiceUnavailable},
	{errs.ErrCorrupt, "damaged", http.StatusUnprocessableEntity},
	{errs.ErrTooOld, "too_old", http.StatusGone},
	{errs.ErrExists, "exists", http.StatusConflict},
	{errs.ErrReferenced, "referenced", http.StatusConflict},
	{errs.ErrConflict, "conflict", http.StatusConflict},
	{errs.ErrSchema, "schema", http.StatusConflict},
	{errs.ErrNotFound, "not_found", http.StatusNotFound},
	{errs.ErrTooLarge, "too_large", http.StatusRequestEntityTooLarge},
	{errs.ErrUnsupported, "unsupported", http.StatusNotImplemented},
	{errs.ErrInvalid, "invalid", http.StatusBadRequest},
}

// failure is an error as the page gets it.
type failure struct {
	Message string `json:"error"`
	Kind    string `json:"kind"`
	Entity  string `json:"entity,omitempty"`
	Key     string `json:"key,omitempty"`
	Field   string `json:"field,omitempty"`
	// Current is the record as it is now, for the kind "changed".
	Current *record `json:"current,omitzero"`

	status int
}

func describeError(all untyped.Catalog, err error) *failure {
	f := &failure{Message: browse.WithKeyText(all, err).Error(), Kind: "failed", status: http.StatusInternalServerError}
	for _, kind := range kinds {
		if errors.Is(err, kind.cause) {
			f.Kind = kind.name
			f.status = kind.status
			break
		}
	}
	if errors.Is(err, jsondoc.ErrNoZone) {
		f.Message += ": end it with Z, or with an offset such as +01:00"
	}
	if at, placed := errors.AsType[*errs.Error](err); placed {
		f.Entity = at.Entity
		f.Field = at.Field
		f.Key = keyOfError(all, at)
	}
	if changed, ok := errors.AsType[*changedError](err); ok {
		f.Current = changed.current
	}
	return f
}

// keyOfError returns the key of the record that an error is about, or "".
func keyOfError(all untyped.Catalog, at *errs.Error) string {
	e, err := all.Find(at.Entity)
	if err != nil || at.Key == nil {
		return ""
	}
	return escapeKey(browse.TypedKeyText(e.KeyType(), at.Key))
}

// withCause returns why ctx has ended, in place of an error that only says that it has.
func withCause(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) && !errors.Is(err, errs.ErrUnknownOutcome) {
		return context.Cause(ctx)
	}
	return err
}
