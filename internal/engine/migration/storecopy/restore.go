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
	r.liveSource = r.From.Store
	return r.From.AtOneMoment(ctx, func(from *core.DB) error {
		r.From = from
		return r.run(ctx)
	})
}

func (r Restore) run(ctx context.Context) error {
	// A migration takes its lock and then looks for a claim, and the plan looks for that
	// lock after the claim is taken. So at least one of them sees the other.
	claim, err := takeClaim(ctx, r.To)
	if err != nil {
		return err
	}
	defer claim.stopRenewing()
	r.claim = claim
	plan, err := r.Plan(ctx)
	if err != nil {
		return r.giveUp(ctx, err)
	}
	if err := r.prepare(ctx, plan); err != nil {
		return r.giveUp(ctx, err)
	}
	err = r.replace(ctx, plan)
	if errors.Is(err, errClaimLost) {
		return err
	}
	if err != nil {
		return errors.Join(err, errors.New("the restore has not finished: run it again"))
	}
	return r.dropRestoreSpaces(ctx)
}

// prepare does all that can be undone.
func (r Restore) prepare(ctx context.Context, plan *RestorePlan) error {
	if plan.Destructive && !r.Overwrite {
		return errs.New(errs.ErrExists, "the store has entities: ask to overwrite them")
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

// giveUp clears up after a failure that came before any record was replaced.
func (r Restore) giveUp(ctx context.Context, cause error) error {
	if errors.Is(cause, errClaimLost) {
		return cause
	}
	if err := r.abandon(context.WithoutCancel(ctx)); err != nil {
		return errors.Join(cause, errors.New("this run has replaced nothing, but the restore is unfinished: run it again"))
	}
	return errors.Join(cause, errors.New("nothing was restored, and the store is as it was"))
}

func (r Restore) trial(ctx context.Context, transfers []*transfer) error {
	if err := r.dropTrial(ctx); err != nil {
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
			err = r.copySpace(ctx, r.From.Store, space, spaces.Restore+strconv.Itoa(used), func(page []stores.Entry) error {
				progress.Add(len(page))
				return nil
			})
			if err != nil {
				return errs.InRecord(t.name(), nil, err)
			}
		}
	}
	return r.dropTrial(ctx)
}

// replace gives closed entities the source's records, and opens them.
func (r Restore) replace(ctx context.Context, plan *RestorePlan) error {
	// The journal goes first, so that no migration can commit any more.
	if err := r.dropSpaces(ctx, isBookkeeping); err != nil {
		return err
	}
	if err := r.dropSpaces(ctx, plan.isLeftOver); err != nil {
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
	return strings.HasPrefix(space, "$") && !isCatalog && !spaces.OfRestore(space)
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
	return spaces.HasRecords(ctx, db.Store, spaces.Restore)
}

// AbandonRestore removes what an unfinished restore has left, unless that is alive or has closed entities.
func AbandonRestore(ctx context.Context, db *core.DB) error {
	claim, err := takeClaim(ctx, db)
	if err != nil {
		return err
	}
	defer claim.stopRenewing()
	return Restore{Copy: Copy{To: db, claim: claim}}.abandon(ctx)
}

func (r Restore) abandon(ctx context.Context) error {
	entities, err := catalog.All(ctx, r.To.Store)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(entities, func(e *catalog.Entity) bool { return e.State == catalog.Copying }) {
		return errs.New(errs.ErrConflict, "the restore has begun to replace records, so it can only be finished: run it again")
	}
	return r.dropRestoreSpaces(ctx)
}

func (r Restore) dropRestoreSpaces(ctx context.Context) error {
	if err := r.dropTrial(ctx); err != nil {
		return err
	}
	return r.claim.drop(ctx)
}

func (r Restore) dropTrial(ctx context.Context) error {
	return r.dropSpaces(ctx, func(space string) bool { return spaces.OfRestore(space) && space != spaces.Restore })
}

func (r Restore) dropSpaces(ctx context.Context, chosen func(space string) bool) error {
	names, err := listSpaces(ctx, r.To, chosen)
	if err != nil {
		return err
	}
	return r.drop(ctx, names)
}

func listSpaces(ctx context.Context, db *core.DB, chosen func(space string) bool) ([]string, error) {
	names, err := db.Store.Spaces(ctx)
	return slices.DeleteFunc(names, func(space string) bool { return !chosen(space) }), err
}
