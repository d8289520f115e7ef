package migration

import (
	"context"
	"fmt"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/batch"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/migration/spaces"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// finishOrAbandonJob leaves the journal without a job. It abandons one that is still
// converting, and finishes any other by exchanging the old records for the staged ones.
func (r *run) finishOrAbandonJob(ctx context.Context) error {
	for r.journal.Job != nil {
		if err := r.runPhase(ctx, r.journal.Job); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) runPhase(ctx context.Context, job *job) error {
	switch job.Phase {
	case converting:
		return r.enterPhase(ctx, abandoning)
	case clearing:
		return r.clearSource(ctx, job)
	case moving:
		return r.moveNextStage(ctx, job)
	case abandoning, ending:
		return r.endJob(ctx, job)
	}
	return errs.New(errs.ErrSchema, "the journal of migrations has the phase %q: upgrade kvmap", job.Phase)
}

func (r *run) enterPhase(ctx context.Context, phase string) error {
	return r.commit(ctx, func(_ *core.Tx, j *journal) error {
		j.Job.Phase = phase
		return nil
	})
}

func (r *run) clearSource(ctx context.Context, job *job) error {
	if job.HasReaders {
		if err := r.db.Schemas.WaitForReaders(ctx); err != nil {
			return err
		}
	}
	if !job.Clears {
		return r.enterPhase(ctx, moving)
	}
	for _, source := range job.sources() {
		if err := r.deleteRecords(ctx, source); err != nil {
			return err
		}
	}
	return r.enterPhase(ctx, moving)
}

// deleteRecords deletes in commits. DropSpace would be faster, but a process that has
// lost its lock could then drop the new records.
func (r *run) deleteRecords(ctx context.Context, name string) error {
	progress, err := r.report.Start(ctx, r.db.Store, clearing, name, name)
	if err != nil {
		return err
	}
	return r.commitEach(ctx, stores.Range{Space: name}, progress, func(tx *core.Tx, _ *journal, e stores.Entry) {
		tx.Delete(name, e.Key)
	})
}

// moveNextStage puts one stage's records, as they are, in their entity's space.
func (r *run) moveNextStage(ctx context.Context, job *job) error {
	if job.StagesMoved == len(job.Stages) {
		return r.enterPhase(ctx, ending)
	}
	s := job.Stages[job.StagesMoved]
	progress, err := r.report.Start(ctx, r.db.Store, moving, s.Entity, s.Space)
	if err != nil {
		return err
	}
	if job.Cursor != nil {
		movedEarlier, err := r.db.Store.Count(ctx, stores.Range{Space: s.Entity})
		if err != nil {
			return err
		}
		progress.Add(movedEarlier)
	}
	rest := stores.Range{Space: s.Space, Resume: job.Cursor}
	err = r.commitEach(ctx, rest, progress, func(tx *core.Tx, j *journal, e stores.Entry) {
		tx.Put(s.Entity, e.Key, e.Value, e.Expires)
		j.Job.Cursor = e.Key
	})
	if err != nil {
		return err
	}
	return r.commit(ctx, func(_ *core.Tx, j *journal) error {
		j.Job.StagesMoved++
		j.Job.Cursor = nil
		return nil
	})
}

// commitEach commits what write does for each entry of a range, batch by batch.
func (r *run) commitEach(
	ctx context.Context, rng stores.Range, progress *spaces.Progress, write func(*core.Tx, *journal, stores.Entry),
) error {
	commit := func(entries []stores.Entry) (int, error) {
		err := r.commit(ctx, func(tx *core.Tx, j *journal) error {
			for _, e := range entries {
				write(tx, j, e)
			}
			return nil
		})
		return batch.SizeOf(entries), err
	}
	sizer := batch.NewSizer()
	return batch.Pages(ctx, r.db.Store, rng, sizer, func(page []stores.Entry) error {
		if _, err := batch.Commit(sizer, page, commit); err != nil {
			return err
		}
		progress.Add(len(page))
		return nil
	})
}

// endJob drops the spaces that are left over, and opens the entities. The names of
// those spaces are never used again, so a process that has lost its lock does no harm.
func (r *run) endJob(ctx context.Context, job *job) error {
	leftOver := slices.Concat(job.OldIndexes, job.OldLogs)
	if job.Phase == abandoning {
		leftOver = slices.Clone(job.NewIndexes)
	}
	for _, s := range job.Stages {
		leftOver = append(leftOver, s.Space)
	}
	if err := spaces.Drop(ctx, r.db.Store, leftOver); err != nil {
		return fmt.Errorf("dropping what the change left over: %w", err)
	}
	err := r.commit(ctx, func(tx *core.Tx, j *journal) error {
		j.Job = nil
		if job.Phase == ending && !job.isUpgrade() {
			j.noteDone(job.Helper)
		}
		return job.reopen(ctx, tx.Tx)
	})
	if err != nil {
		return err
	}
	return r.db.Schemas.Reload(ctx)
}
