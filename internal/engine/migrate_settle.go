package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// settle takes the journal's rebuild to its end: back if it is still converting,
// and otherwise on.
func (m *Migrator) settle(ctx context.Context) (err error) {
	for err == nil && m.journal.Job != nil {
		switch job := m.journal.Job; job.Phase {
		case converting:
			err = m.enter(ctx, abandoning)
		case clearing:
			err = m.clear(ctx, job)
		case moving:
			err = m.move(ctx, job)
		case abandoning, ending:
			err = m.release(ctx, job)
		default:
			err = errs.New(errs.ErrSchema, "the journal of migrations has the phase %q: upgrade kvmap", job.Phase)
		}
	}
	return err
}

func (m *Migrator) enter(ctx context.Context, phase string) error {
	return m.commit(ctx, func(_ *work, j *journal) error {
		j.Job.Phase = phase
		return nil
	})
}

// each commits what fn does with the entries of a range, batch by batch.
func (m *Migrator) each(ctx context.Context, rng stores.Range, count func(int), fn func(*txn.Tx, *rebuild, stores.Entry)) error {
	sizes := newBatcher()
	return pages(ctx, m.db.store, rng, sizes, func(page []stores.Entry) error {
		_, err := commit(sizes, page, func(batch []stores.Entry) (int, error) {
			return sizeOf(batch), m.commit(ctx, func(w *work, j *journal) error {
				for _, e := range batch {
					fn(w.tx, j.Job, e)
				}
				return nil
			})
		})
		if err == nil {
			count(len(page))
		}
		return err
	})
}

// clear deletes the old records in commits. DropSpace would be faster, but a
// process that has lost its lock could then drop the new ones.
func (m *Migrator) clear(ctx context.Context, job *rebuild) (err error) {
	if job.Read {
		err = m.db.outlastReaders(ctx)
	}
	var count func(int)
	if err == nil && job.Clears {
		count, err = m.db.tally(ctx, m.report, clearing, job.Source, job.Source)
	}
	if err == nil && job.Clears {
		err = m.each(ctx, stores.Range{Space: job.Source}, count, func(tx *txn.Tx, _ *rebuild, e stores.Entry) { tx.Delete(job.Source, e.Key) })
	}
	if err != nil {
		return err
	}
	return m.enter(ctx, moving)
}

// move takes the next stage's records to their entity.
func (m *Migrator) move(ctx context.Context, job *rebuild) error {
	if job.Moved == len(job.Stages) {
		return m.enter(ctx, ending)
	}
	s := job.Stages[job.Moved]
	count, err := m.db.tally(ctx, m.report, moving, s.Entity, s.Space)
	if err == nil && job.Cursor != nil {
		var earlier int
		earlier, err = m.db.store.Count(ctx, stores.Range{Space: s.Entity})
		count(earlier)
	}
	if err == nil {
		err = m.each(ctx, stores.Range{Space: s.Space, Resume: job.Cursor}, count, func(tx *txn.Tx, job *rebuild, e stores.Entry) {
			tx.Put(s.Entity, e.Key, e.Value, e.Expires)
			job.Cursor = e.Key
		})
	}
	if err != nil {
		return err
	}
	return m.commit(ctx, func(_ *work, j *journal) error {
		j.Job.Moved = j.Job.Moved + 1
		j.Job.Cursor = nil
		return nil
	})
}

// release drops the spaces that are left over, whose names are never used again,
// and opens the entities.
func (m *Migrator) release(ctx context.Context, job *rebuild) error {
	spaces := slices.Clone(job.Stale)
	if job.Phase == abandoning {
		spaces = slices.Clone(job.Fresh)
	}
	for _, s := range job.Stages {
		spaces = append(spaces, s.Space)
	}
	if err := m.db.dropSpaces(ctx, spaces); err != nil {
		return fmt.Errorf("dropping what the change left over: %w", err)
	}
	err := m.commit(ctx, func(w *work, j *journal) error {
		j.Job = nil
		if job.Phase == ending {
			j.finish(job.Op)
		}
		return job.reopen(ctx, w.tx)
	})
	if err != nil {
		return err
	}
	return m.db.refuted(ctx, stores.Check{Space: catalog.MarkerSpace})
}

func (r *rebuild) reopen(ctx context.Context, tx *txn.Tx) error {
	for _, space := range r.Stale {
		tx.Delete(catalog.BuildSpace, catalog.Key(space))
	}
	edit := catalog.NewEdit(tx)
	for _, name := range r.Held {
		e, err := edit.Change(ctx, name)
		if err != nil {
			return err
		}
		e.State = ""
		if i := slices.IndexFunc(r.Stages, func(s stage) bool { return s.Entity == name }); i >= 0 {
			e.LastIndex = r.Stages[i].Last
		}
	}
	return edit.Write()
}
