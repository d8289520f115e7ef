// Package storecopy copies entities from one store to another. It moves records and
// index entries as they are, so it needs no Go type and no codec.
//
// A copy closes the destination's entities, empties and fills them, verifies them, and
// only then opens them. It keeps no journal: one that was interrupted is simply run again.
package storecopy

import (
	"context"
	"errors"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/integrity"
	"github.com/kvmap/kvmap/internal/engine/migration"
	"github.com/kvmap/kvmap/internal/engine/migration/spaces"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/txn"
)

// Copy is a copy between two stores.
type Copy struct {
	From *core.DB
	To   *core.DB
	// Overwrite allows replacing entities that have records in the destination.
	Overwrite bool
	Report    spaces.Report

	// liveSource reads the source as it is now, where From has become a snapshot.
	liveSource txn.Reader
	// claim is nil except in a restore.
	claim *claim
}

// restoring says that all of the destination goes, whatever state it is in.
func (c Copy) restoring() bool { return c.claim != nil }

// transfer is one entity of a copy.
type transfer struct {
	// source is the entry to copy. before and after are the destination's.
	source *catalog.Entity
	before *catalog.Entity
	after  *catalog.Entity
	// entryOnly says that the entity is left without records.
	entryOnly bool
}

func (t *transfer) name() string { return t.source.Name }

// Run copies the named entities, or all if none is named. It reads one snapshot of the
// source, if that has snapshots.
func (c Copy) Run(ctx context.Context, names []string) error {
	if err := integrity.CheckPages(ctx, c.From, names); err != nil {
		return err
	}
	c.liveSource = c.From.Store
	return c.From.AtOneMoment(ctx, func(from *core.DB) error {
		c.From = from
		return c.run(ctx, names)
	})
}

func (c Copy) run(ctx context.Context, names []string) error {
	entities, history, err := c.plan(ctx, names)
	if err != nil {
		return err
	}
	// The history closes last and opens first, so that no record can be read under
	// the wrong one, wherever the copy is killed.
	transfers := slices.Concat(entities, history)
	if err := c.closeAll(ctx, transfers); err != nil {
		return err
	}
	if err := c.replaceAll(ctx, transfers); err != nil {
		return err
	}
	if dependsOnHistory(transfers) {
		if err := c.compareHistories(ctx); err != nil {
			return err
		}
	}
	if err := migration.MarkUsed(ctx, c.To); err != nil {
		return err
	}
	return c.openAll(ctx, slices.Concat(history, entities))
}

// replaceAll empties, fills and verifies entities that are closed.
func (c Copy) replaceAll(ctx context.Context, transfers []*transfer) error {
	phases := []func(context.Context, *transfer) error{c.replaceEntry, c.fill, c.compareRecords, c.checkIntegrity}
	for _, phase := range phases {
		for _, t := range transfers {
			if err := phase(ctx, t); err != nil {
				return errs.InRecord(t.name(), nil, err)
			}
		}
	}
	return nil
}

func (c Copy) openAll(ctx context.Context, transfers []*transfer) error {
	for _, t := range transfers {
		if err := c.setState(ctx, t, open); err != nil {
			return err
		}
	}
	return nil
}

// open is the state of an entity that programs may use.
const open catalog.State = ""

// closeAll keeps programs out of the destination's entities, or leaves them as they were.
func (c Copy) closeAll(ctx context.Context, transfers []*transfer) error {
	for i, t := range transfers {
		if err := c.closeOne(ctx, t); err != nil {
			return errors.Join(err, c.undoClose(context.WithoutCancel(ctx), transfers[:i+1]))
		}
	}
	mayHaveReaders := slices.ContainsFunc(transfers, func(t *transfer) bool { return t.before.Type != nil })
	if !mayHaveReaders {
		return nil
	}
	if err := c.To.Schemas.WaitForReaders(ctx); err != nil {
		return errors.Join(err, c.undoClose(context.WithoutCancel(ctx), transfers))
	}
	return nil
}

func (c Copy) closeOne(ctx context.Context, t *transfer) error {
	if err := c.setState(ctx, t, catalog.Copying); err != nil {
		return err
	}
	source, err := loadEntry(ctx, c.liveSource, t.name())
	if err != nil {
		return err
	}
	if source.State == catalog.Copying && !t.entryOnly {
		return errs.New(errs.ErrInvalid, "the source and the destination are the same store")
	}
	return c.checkReplaceable(ctx, t) // a writer may have come first
}

func (c Copy) undoClose(ctx context.Context, transfers []*transfer) error {
	var failures []error
	for _, t := range transfers {
		if t.before.State != catalog.Copying {
			failures = append(failures, c.setState(ctx, t, t.before.State))
		}
	}
	return errors.Join(failures...)
}

// setState closes or opens an entity of the destination. Only a restore takes over one that
// a migration has closed.
func (c Copy) setState(ctx context.Context, t *transfer, state catalog.State) error {
	if err := c.claim.check(ctx); err != nil {
		return err
	}
	return c.To.EditCatalog(ctx, func(tx *txn.Tx) error {
		e, err := loadEntry(ctx, tx, t.name())
		if err != nil {
			return err
		}
		if e.State == state {
			return nil
		}
		if e.State != open && e.State != catalog.Copying && !c.restoring() {
			return e.Writable()
		}
		e.State = state
		return catalog.Save(tx, e)
	})
}

func loadEntry(ctx context.Context, r txn.Reader, name string) (*catalog.Entity, error) {
	loaded, err := catalog.Load(ctx, r, name)
	if err != nil {
		return nil, err
	}
	return loaded[0], nil
}
