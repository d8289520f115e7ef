package storecopy

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/migration/spaces"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// restoreSpace has one entry from the start of a restore to its end. The spaces of the
// trial have its name and a number.
const restoreSpace = "$restore"

// Restore is a copy after which the destination has what the source has, and no more.
//
// It first writes the source beside the destination's records, as a trial, and drops that
// again. So a store that lacks room, or refuses a record, does so while it is still whole
// and open. The rest is as in a copy, and is finished by running it again.
type Restore struct {
	Copy
	// SkipTrial is for a store that has no room for its own records and the source's at once.
	SkipTrial bool
}

// Run restores. Without Overwrite, it refuses a destination that has any entity.
func (r Restore) Run(ctx context.Context) error {
	r.restoring = true
	r.liveSource = r.From.Store
	return r.From.AtOneMoment(ctx, func(from *core.DB) error {
		r.From = from
		return r.run(ctx)
	})
}

func (r Restore) run(ctx context.Context) error {
	plan, err := r.Plan(ctx)
	if err != nil {
		return err
	}
	if plan.Destructive && !r.Overwrite {
		return errs.New(errs.ErrExists, "the store has entities: ask to overwrite them")
	}
	if err := r.prepare(ctx, plan); err != nil {
		return r.giveUp(context.WithoutCancel(ctx), err)
	}
	if err := r.replace(ctx, plan); err != nil {
		return errors.Join(err, errors.New("the restore has not finished: run it again"))
	}
	return dropRestoreSpaces(ctx, r.To)
}

// prepare does all that can be undone.
func (r Restore) prepare(ctx context.Context, plan *RestorePlan) error {
	mark := stores.Write{Space: restoreSpace, Key: catalog.Key("unfinished")}
	if err := r.To.Store.Commit(ctx, &stores.Batch{Writes: []stores.Write{mark}}); err != nil {
		return err
	}
	if plan.hasOpenRecords && !r.SkipTrial {
		if err := r.trial(ctx, plan.transfers); err != nil {
			return err
		}
	}
	if err := r.keepTokens(ctx, plan); err != nil {
		return err
	}
	return r.closeAll(ctx, plan.transfers)
}

// giveUp clears up after prepare has failed.
func (r Restore) giveUp(ctx context.Context, cause error) error {
	if err := AbandonRestore(ctx, r.To); err != nil {
		return errors.Join(cause, errors.New("this run has replaced nothing, but the restore is unfinished: run it again"))
	}
	return errors.Join(cause, errors.New("nothing was restored, and the store is as it was"))
}

func (r Restore) trial(ctx context.Context, transfers []*transfer) error {
	if err := dropTrial(ctx, r.To); err != nil {
		return err
	}
	used := 0
	for _, t := range transfers {
		for _, space := range append(t.source.IndexSpaces(), t.name()) {
			progress, err := r.Report.Start(ctx, r.From.Store, "trying", t.name(), space)
			if err != nil {
				return err
			}
			used++
			err = r.copySpace(ctx, r.From.Store, space, restoreSpace+strconv.Itoa(used), func(page []stores.Entry) error {
				progress.Add(len(page))
				return nil
			})
			if err != nil {
				return errs.InRecord(t.name(), nil, err)
			}
		}
	}
	return dropTrial(ctx, r.To)
}

// replace gives closed entities the source's records, and opens them.
func (r Restore) replace(ctx context.Context, plan *RestorePlan) error {
	// The journal goes first, so that no migration can commit any more.
	if err := dropSpaces(ctx, r.To, isBookkeeping); err != nil {
		return err
	}
	if err := dropSpaces(ctx, r.To, plan.isLeftOver); err != nil {
		return err
	}
	bookkeeping, err := listSpaces(ctx, r.From, func(space string) bool {
		return isBookkeeping(space) && space != catalog.BuildSpace // indexes get new numbers, and their builds start again
	})
	if err != nil {
		return err
	}
	if err := r.replaceAll(ctx, plan.transfers); err != nil {
		return err
	}
	if err := Spaces(ctx, r.From.Store, r.To, bookkeeping); err != nil {
		return err
	}
	// The history has closed last, and opens first.
	opening := slices.Clone(plan.transfers)
	slices.Reverse(opening)
	return r.openAll(ctx, opening)
}

// isBookkeeping reports whether a space has counters or the state of unfinished work, other than a restore's.
func isBookkeeping(space string) bool {
	isCatalog := space == catalog.Space || space == catalog.MarkerSpace
	return strings.HasPrefix(space, "$") && !isCatalog && !strings.HasPrefix(space, restoreSpace)
}

// isLeftOver reports whether a space has indexes, staged records or an earlier log of a
// replaced entity. The present log stays until its watchers have been told that it ends.
func (p *RestorePlan) isLeftOver(space string) bool {
	return slices.ContainsFunc(p.transfers, func(t *transfer) bool {
		return strings.HasPrefix(space, t.name()+"$") && space != t.before.LogSpace()
	})
}

// IsRestoring reports whether a restore into a store has begun and not ended.
func IsRestoring(ctx context.Context, db *core.DB) (bool, error) {
	return spaces.HasRecords(ctx, db.Store, restoreSpace)
}

// AbandonRestore removes what an unfinished restore has left, unless that has closed entities.
func AbandonRestore(ctx context.Context, db *core.DB) error {
	entities, err := catalog.All(ctx, db.Store)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(entities, func(e *catalog.Entity) bool { return e.State == catalog.Copying }) {
		return errs.New(errs.ErrConflict, "the restore has begun to replace records, so it can only be finished: run it again")
	}
	return dropRestoreSpaces(ctx, db)
}

func dropRestoreSpaces(ctx context.Context, db *core.DB) error {
	if err := dropTrial(ctx, db); err != nil {
		return err
	}
	return db.Store.DropSpace(ctx, restoreSpace)
}

func dropTrial(ctx context.Context, db *core.DB) error {
	return dropSpaces(ctx, db, func(space string) bool { return strings.HasPrefix(space, restoreSpace) && space != restoreSpace })
}

func dropSpaces(ctx context.Context, db *core.DB, chosen func(space string) bool) error {
	names, err := listSpaces(ctx, db, chosen)
	if err != nil {
		return err
	}
	return spaces.Drop(ctx, db.Store, names)
}

func listSpaces(ctx context.Context, db *core.DB, chosen func(space string) bool) ([]string, error) {
	names, err := db.Store.Spaces(ctx)
	return slices.DeleteFunc(names, func(space string) bool { return !chosen(space) }), err
}
