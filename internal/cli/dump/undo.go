package dump

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
)

// ErrNothingImported ends the error of an import that has left no record.
var ErrNothingImported = errors.New("nothing was imported")

// takeBack undoes an import that failed for a cause. It always returns an error, which
// tells the user what is left. The state stays in the store as long as any record may.
func (im *importer) takeBack(ctx context.Context, cause error) error {
	const remedy = "run the same import again to finish it, or abandon it"
	if im.state == nil {
		return errors.Join(ErrNothingImported, im.releaseKeys(ctx), im.removeCreated(ctx))
	}
	left, err := im.undo(ctx)
	switch {
	case errors.Is(err, untyped.ErrImportTakenOver):
		return errors.New("the records that were written stay")
	case err != nil:
		return fmt.Errorf("part of the input stays imported, since taking it back failed too: %w\n%s", err, remedy)
	case errors.Is(cause, errs.ErrUnknownOutcome):
		return fmt.Errorf("one batch may stay imported: %s", remedy)
	case im.resumed && slices.ContainsFunc(im.state.Names(), func(name string) bool { return !im.targets[name].canUndoEarlierRuns() }):
		return fmt.Errorf("the records of the interrupted run stay imported: %s", remedy)
	case left > 0:
		return fmt.Errorf("the records that others changed or referred to meanwhile stay imported, %d in all: %s", left, remedy)
	}
	return errors.Join(ErrNothingImported, im.forget(ctx), im.releaseKeys(ctx), im.removeCreated(ctx))
}

// removeCreated takes the entities that the import has created out of the catalog.
func (im *importer) removeCreated(ctx context.Context) error {
	for name, t := range im.targets {
		if !t.created || !t.declared {
			continue
		}
		removed, err := untyped.Undeclare(ctx, im.db, name)
		if err != nil {
			return fmt.Errorf("the new entity %s may stay, with no records: %w", name, err)
		}
		if !removed {
			return fmt.Errorf("the new entity %s stays, since others have written to it", name)
		}
	}
	return nil
}

func (im *importer) releaseKeys(ctx context.Context) error {
	for _, t := range im.targets {
		if err := t.ReleaseKeys(ctx, t.keys); err != nil {
			return err
		}
	}
	return nil
}

// canUndoEarlierRuns reports whether the records of an interrupted run can be taken back
// without its journal. They must all have auto keys, so that they replaced nothing, and
// no record may have come to refer to them.
func (t *target) canUndoEarlierRuns() bool {
	return t.tally.Keyless == uint64(t.rows) && len(t.Referrers) == 0
}

// undo returns how many records it left, because others had changed them or referred to them.
func (im *importer) undo(ctx context.Context) (left int, err error) {
	im.state.TakingBack = true
	// A store that is full may refuse the state, and still take deletions.
	if err := im.save(ctx); errors.Is(err, untyped.ErrImportTakenOver) {
		return 0, err
	}
	for _, b := range slices.Backward(im.journal.blocks) {
		changes, err := im.journal.changes(b)
		if err != nil {
			return 0, err
		}
		n, err := im.undoChanges(ctx, b.entity, changes)
		if err != nil {
			return 0, err
		}
		left += n
	}
	for name, t := range im.targets {
		if !im.resumed || !t.canUndoEarlierRuns() {
			continue
		}
		n, err := im.undoEarlierRuns(ctx, name)
		if err != nil {
			return 0, err
		}
		left += n
	}
	restored, err := im.restoreReferred(ctx)
	return left + restored, err
}

// restoreReferred writes again the records that others have come to refer to, and in turn those
// that these refer to. It returns how many.
func (im *importer) restoreReferred(ctx context.Context) (restored int, _ error) {
	if im.onlyWriter() {
		return 0, nil
	}
	for {
		before := restored
		for _, t := range im.targets {
			n, err := im.restoreReferredOf(ctx, t)
			if err != nil {
				return 0, err
			}
			restored += n
		}
		if restored == before {
			return restored, nil
		}
	}
}

func (im *importer) restoreReferredOf(ctx context.Context, t *target) (restored int, _ error) {
	if len(t.Referrers) == 0 {
		return 0, nil
	}
	loader, err := t.NewLoader(ctx, t.tally, t.keys, false)
	if err != nil {
		return 0, err
	}
	loader.Committed = func(changes, _ []untyped.Change) error {
		restored += len(changes)
		return nil
	}
	loader.Reject = func(line int, err error) error {
		if errors.Is(err, untyped.ErrOccupied) { // the reference has a target, then
			return nil
		}
		return im.atRow(t.Name, line, err)
	}
	for _, b := range im.input.blocks {
		if b.entity != t.Name {
			continue
		}
		documents, err := im.incoming(b)
		if err != nil {
			return 0, err
		}
		if err := loader.LoadReferred(ctx, documents); err != nil {
			return 0, err
		}
		if err := im.heartbeat(ctx); errors.Is(err, untyped.ErrImportTakenOver) {
			return 0, err
		}
	}
	return restored, nil
}

// undoEarlierRuns deletes the records that any run of this input has inserted into an entity.
func (im *importer) undoEarlierRuns(ctx context.Context, entity string) (left int, err error) {
	t := im.targets[entity]
	loader, err := t.NewLoader(ctx, t.tally, t.keys, im.onlyWriter())
	if err != nil {
		return 0, err
	}
	for _, b := range im.input.blocks {
		if b.entity != entity {
			continue
		}
		documents, err := im.incoming(b)
		if err != nil {
			return 0, err
		}
		changes, err := loader.Insertions(documents)
		if err != nil {
			return 0, err
		}
		n, err := im.undoChanges(ctx, entity, changes)
		if err != nil {
			return 0, err
		}
		left += n
	}
	return left, nil
}

func (im *importer) undoChanges(ctx context.Context, entity string, changes []untyped.Change) (left int, err error) {
	left, err = im.targets[entity].Undo(ctx, changes)
	if err != nil {
		return 0, err
	}
	im.Progress("taken back", len(changes))
	if err := im.heartbeat(ctx); errors.Is(err, untyped.ErrImportTakenOver) {
		return 0, err
	}
	return left, nil
}
