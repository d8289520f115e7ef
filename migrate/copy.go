package migrate

import (
	"context"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/migration/storecopy"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// CopyOptions are the settings of [Copy].
type CopyOptions struct {
	// Entities names what to copy. None means all. If the two stores have had different
	// steps, the source's go along, or Copy returns ErrSchema where the destination
	// would keep records of other entities.
	Entities []string
	// Overwrite replaces, whole, the entities that have records in the destination.
	Overwrite bool
	// Progress, if set, is called after each batch.
	Progress func(Progress)
}

// Copy copies entities from one store to another, of any kind, and needs no Go
// types. It keeps schemas, keys, versions, expiry, auto-key counters and indexes.
// At the end it compares every record with its source, and checks indexes and
// enforced references. It needs no encryption keys: an encrypted entity goes as it is,
// and its records are compared, but its indexes and references are not checked.
//
// If the destination has records of an entity, Copy changes nothing and returns
// ErrExists, unless Overwrite is set. It reads one snapshot of the source, so later
// writes are not copied. If the source has no snapshots, stop its writers first: a
// change that the comparison finds is ErrConflict. If damage to the source's file may hide
// some of the records, Copy changes nothing and returns ErrCorrupt.
//
// Until all is verified, programs get ErrSchema for those entities in the
// destination. That lasts if the copy fails or is killed; copy again to finish.
// Copy closes neither store.
func Copy(ctx context.Context, from, to stores.Store, opts CopyOptions) error {
	if from == nil || to == nil {
		return errs.New(errs.ErrInvalid, "Copy needs two stores, and one is nil")
	}
	c := storecopy.Copy{
		From:      core.New(from),
		To:        core.New(to),
		Overwrite: opts.Overwrite,
		Report:    reporter("", opts.Progress),
	}
	return c.Run(ctx, opts.Entities)
}
