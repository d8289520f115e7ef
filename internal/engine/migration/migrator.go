package migration

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/migration/spaces"
	"github.com/kvmap/kvmap/internal/errs"
)

// CanMigrate returns why no migration can run on a DB with ctx, or nil.
func CanMigrate(ctx context.Context, db *core.DB) error {
	tx, err := db.TxOf(ctx)
	if err != nil {
		return err
	}
	if tx != nil || db.SnapshotOf(ctx) != nil {
		return errs.New(errs.ErrInvalid, "a migration commits as it goes, so it cannot be part of a transaction")
	}
	if db.Sharded() {
		return errs.New(errs.ErrUnsupported, "the store is unordered, so it cannot be migrated in place: "+
			"stop its writers, copy it to a file, migrate that, and copy it back")
	}
	return nil
}

// Migrator runs the helpers of steps, each step between Begin and End. It is for one goroutine.
type Migrator struct {
	*run
	// skipsAbsent says that a name which the store lacks is no mistake.
	skipsAbsent bool
}

// run is the state that a Migrator shares with those from IfPresent.
type run struct {
	db *core.DB
	// owner is this run's name in the journal.
	owner  string
	report spaces.Report
	// journal is as last committed.
	journal journal
	// unknownOutcome is the error of a commit that may have changed the journal since.
	unknownOutcome error
	// position counts the step's helpers that this run has done or skipped.
	position int
	// busy is held during a helper.
	busy sync.Mutex
	// failure is the error of a helper. Later ones may rely on that one, so none runs,
	// and the step cannot end.
	failure atomic.Pointer[error]
}

// NewMigrator takes the journal over. The caller holds the lock on migrations.
func NewMigrator(ctx context.Context, db *core.DB) (*Migrator, error) {
	restoring, err := spaces.HasRecords(ctx, db.Store, spaces.Restore)
	if err != nil {
		return nil, err
	}
	if restoring {
		return nil, errs.New(errs.ErrSchema, "a restore has not finished, so no migration can start: wait for it, or see kvmap status")
	}
	used, err := entityWithRecords(ctx, db, []string{entity.History})
	if err != nil {
		return nil, err
	}
	r := &run{db: db}
	if err := r.takeJournal(ctx, used == ""); err != nil {
		return nil, err
	}
	return &Migrator{run: r}, nil
}

// takeJournal makes r the journal's owner. It notes a store that has no records as new.
func (r *run) takeJournal(ctx context.Context, empty bool) error {
	owner := rand.Text()
	err := r.commit(ctx, func(_ *core.Tx, j *journal) error {
		j.Owner = owner
		if empty && j.Job == nil { // a job may have left records in nothing but a stage
			j.NewStore = true
		}
		return nil
	})
	if err != nil {
		return err
	}
	r.owner = owner
	return nil
}

// IfPresent returns a Migrator for the same step that skips names which the store lacks.
func (m *Migrator) IfPresent() *Migrator { return &Migrator{run: m.run, skipsAbsent: true} }

// commit runs fn in a transaction, which saves the journal as fn leaves it.
func (r *run) commit(ctx context.Context, fn func(*core.Tx, *journal) error) error {
	if r.unknownOutcome != nil {
		return r.unknownOutcome
	}
	var j journal
	err := r.db.Run(ctx, func(tx *core.Tx) (err error) {
		j, err = readJournal(ctx, tx.Tx)
		if err != nil {
			return err
		}
		if r.owner != "" && j.Owner != r.owner {
			return errs.New(errs.ErrConflict, "another process has taken the migration over")
		}
		if err := fn(tx, &j); err != nil {
			return err
		}
		return j.write(tx)
	})
	if errors.Is(err, errs.ErrUnknownOutcome) {
		r.unknownOutcome = err
	}
	if err != nil {
		return err
	}
	r.journal = j
	return nil
}

// Begin starts a step, or returns to one that was interrupted.
func (m *Migrator) Begin(ctx context.Context, step string, report spaces.Report) error {
	m.report = report
	m.position = 0
	job := m.journal.Job
	if job != nil && (m.journal.Step != step || job.Phase != converting) {
		if err := m.finishOrAbandonJob(ctx); err != nil {
			return err
		}
	}
	return m.commit(ctx, func(_ *core.Tx, j *journal) error {
		if j.Job == nil { // nothing depends on the last helpers if they changed nothing, so they may be corrected
			j.Done = j.Done[:len(j.Done)-j.NoOps]
			j.NoOps = 0
		}
		if j.Step != step && len(j.Done) > 0 {
			return errs.New(errs.ErrSchema, "the step %q is half done, and this program has another in its place: restore it", j.Step)
		}
		j.Step = step
		return nil
	})
}

// End ends the step, which may be the last to apply. In the same transaction it calls
// addToHistory.
func (m *Migrator) End(ctx context.Context, last bool, addToHistory func(context.Context) error) error {
	if failure := m.failure.Load(); failure != nil {
		return fmt.Errorf("the step returned no error, but one of its helpers failed: %w", *failure)
	}
	if !m.busy.TryLock() {
		return errOverlap
	}
	defer m.busy.Unlock()
	return m.commit(ctx, func(tx *core.Tx, j *journal) error {
		j.Step = ""
		j.Done = nil
		j.NoOps = 0
		if last {
			j.NewStore = false
		}
		return tx.Call(ctx, addToHistory)
	})
}

// Recover opens the entities that an interrupted step left closed. It undoes the change
// that was under way, or finishes one that can no longer be undone. A program is about
// to use the store, so that no longer counts as new.
func (m *Migrator) Recover(ctx context.Context, reportFor func(step string) spaces.Report) error {
	m.report = reportFor(m.journal.Step)
	if err := m.finishOrAbandonJob(ctx); err != nil {
		return err
	}
	return m.commit(ctx, func(_ *core.Tx, j *journal) error {
		j.NewStore = false
		return nil
	})
}

// Fail returns err. Unless that is nil, no more of the step can be done.
func (m *Migrator) Fail(err error) error {
	if err != nil {
		m.failure.CompareAndSwap(nil, &err)
	}
	return err
}

var errOverlap = errs.New(errs.ErrInvalid,
	"another helper is still running: call them one after another, and none inside Once or a Transform's function")

// runHelper calls do, unless an earlier run of the step has done the helper, or another
// helper has failed. The helper is described as in the journal, to which do must add it.
func (m *Migrator) runHelper(ctx context.Context, helper string, do func() error) error {
	if failure := m.failure.Load(); failure != nil {
		return fmt.Errorf("%q was not tried, since an earlier helper failed: %w", helper, *failure)
	}
	if !m.busy.TryLock() {
		return m.Fail(errOverlap)
	}
	defer m.busy.Unlock()
	if err := m.doOrSkip(ctx, helper, do); err != nil {
		return m.Fail(err)
	}
	m.position++
	return nil
}

func (m *Migrator) doOrSkip(ctx context.Context, helper string, do func() error) error {
	if err := CanMigrate(ctx, m.db); err != nil {
		return err
	}
	// An interrupted job belongs to the first helper that is not done. Only that same
	// helper can go on converting for it.
	job := m.journal.Job
	if job != nil && m.position == len(m.journal.Done) && (job.Helper != helper || job.Phase != converting) {
		if err := m.finishOrAbandonJob(ctx); err != nil {
			return err
		}
	}
	done := m.journal.Done
	if m.position == len(done) {
		return do()
	}
	if done[m.position] != helper {
		return errs.New(errs.ErrInvalid, "the step was interrupted, and its call number %d has changed since, from %q to %q: "+
			"restore it, and add new calls after those that are done", m.position+1, done[m.position], helper)
	}
	return nil
}

// refuseRepeat is for a helper that takes a function of the application. If a step had
// it twice, a later run could not tell which of the two is done.
func (m *Migrator) refuseRepeat(helper, remedy string) error {
	if slices.Contains(m.journal.Done[:m.position], helper) {
		return m.Fail(errs.New(errs.ErrInvalid, "the step has %q twice: %s", helper, remedy))
	}
	return nil
}

// Once runs fn in a transaction, unless an earlier run of the step has.
func (m *Migrator) Once(ctx context.Context, name string, fn func(context.Context) error) error {
	if name == "" || fn == nil {
		return m.Fail(errs.New(errs.ErrInvalid, "Once needs a name and a function"))
	}
	helper := "once " + name
	if err := m.refuseRepeat(helper, "give each Once a name of its own"); err != nil {
		return err
	}
	return m.runHelper(ctx, helper, func() error {
		return m.commit(ctx, func(tx *core.Tx, j *journal) error {
			j.noteDone(helper)
			return tx.Call(ctx, fn)
		})
	})
}
