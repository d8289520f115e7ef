package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/errs"
)

// Of returns the engine of a *mapper.DB. Package mapper sets it, so that package
// migrate has a way in which users do not see.
var Of func(db any) *DB

// The entities that hold the applied steps and package kv's locks.
const (
	HistoryEntity = "kv-migrations"
	LockEntity    = "kv-locks"
)

// CanMigrate returns why no migration can run on the DB with ctx, or nil.
func (db *DB) CanMigrate(ctx context.Context) error {
	switch s, err := db.scope(ctx); {
	case err != nil:
		return err
	case s != nil:
		return errs.New(errs.ErrInvalid, "a migration commits as it goes, so it cannot be part of a transaction")
	case db.sharded():
		return errs.New(errs.ErrUnsupported, "the store is sharded, so it cannot be migrated in place: "+
			"stop its writers, copy it to a file, migrate that, and copy it back")
	}
	return nil
}

// Migrator runs the operations of steps. It is for one goroutine.
type Migrator struct {
	*migration
	// trusting takes a name that the store lacks as right.
	trusting bool
}

// Trusting returns a Migrator for the same step that passes over names which the store lacks.
func (m *Migrator) Trusting() *Migrator { return &Migrator{m.migration, true} }

type migration struct {
	db     *DB
	owner  string
	report Report
	// journal is as last committed.
	journal journal
	// unsure is the error of a commit that may have changed the journal since.
	unsure error
	// position counts the operations that this run of the step has passed.
	position int
	// busy is held during an operation.
	busy sync.Mutex
	// failure is the error of an operation. Later ones may rely on that one, so
	// none runs, and the step cannot end.
	failure atomic.Pointer[error]
}

// Migrator takes the journal over. The caller holds the lock on migrations.
func (db *DB) Migrator(ctx context.Context) (*Migrator, error) {
	m := &Migrator{migration: &migration{db: db}}
	owner := rand.Text()
	empty, err := db.Unused(ctx, HistoryEntity)
	if err != nil {
		return nil, err
	}
	err = m.commit(ctx, func(_ *work, j *journal) error {
		j.Owner = owner
		j.New = j.New || empty && j.Job == nil
		return nil
	})
	m.owner = owner
	return m, err
}

// commit runs fn in a transaction, which saves the journal as fn leaves it.
func (m *Migrator) commit(ctx context.Context, fn func(*work, *journal) error) error {
	if m.unsure != nil {
		return m.unsure
	}
	var j journal
	err := m.db.run(ctx, func(w *work) (err error) {
		if j, err = readJournal(ctx, w.tx); err != nil {
			return err
		}
		if m.owner != "" && j.Owner != m.owner {
			return errs.New(errs.ErrConflict, "another process has taken the migration over")
		}
		if err := fn(w, &j); err != nil {
			return err
		}
		return j.write(w.tx)
	})
	if err == nil {
		m.journal = j
	} else if errors.Is(err, errs.ErrUnknownOutcome) {
		m.unsure = err
	}
	return err
}

// Begin starts a step, or returns to it.
func (m *Migrator) Begin(ctx context.Context, step string, report Report) error {
	m.report = report
	m.position = 0
	if job := m.journal.Job; job != nil && (m.journal.Step != step || job.Phase != converting) {
		if err := m.settle(ctx); err != nil {
			return err
		}
	}
	return m.commit(ctx, func(_ *work, j *journal) error {
		if j.Job == nil { // nothing rests on the idle operations, so they may be corrected
			j.Done = j.Done[:len(j.Done)-j.Idle]
			j.Idle = 0
		}
		if j.Step != step && len(j.Done) > 0 {
			return errs.New(errs.ErrSchema, "the step %q is half done, and this program has another in its place: restore it", j.Step)
		}
		j.Step = step
		return nil
	})
}

// Recover opens the entities that an interrupted step left closed. It undoes the
// change that was under way, or finishes one that is past undoing. A program
// is about to use the store, so it is new no longer.
func (m *Migrator) Recover(ctx context.Context, report func(step string) Report) error {
	m.report = report(m.journal.Step)
	if err := m.settle(ctx); err != nil {
		return err
	}
	return m.commit(ctx, func(_ *work, j *journal) error {
		j.New = false
		return nil
	})
}

// End ends the step, which may be the last to apply, in one transaction with what
// note writes.
func (m *Migrator) End(ctx context.Context, last bool, note func(context.Context) error) error {
	if failure := m.failure.Load(); failure != nil {
		return fmt.Errorf("the step returned no error, but one of its helpers failed: %w", *failure)
	}
	if !m.busy.TryLock() {
		return errOverlap
	}
	defer m.busy.Unlock()
	return m.commit(ctx, func(w *work, j *journal) error {
		j.Step = ""
		j.Done = nil
		j.Idle = 0
		j.New = j.New && !last
		return w.call(ctx, false, note)
	})
}

var errOverlap = errs.New(errs.ErrInvalid, "another helper is still at work: call them one after another, and none inside Once or a Transform's function")

// Fail returns err. Unless that is nil, no more of the step can be done.
func (m *Migrator) Fail(err error) error {
	if err != nil {
		m.failure.CompareAndSwap(nil, &err)
	}
	return err
}

// once calls do, which adds op to the journal, unless an earlier run has done it
// or an operation has failed.
func (m *Migrator) once(ctx context.Context, op string, do func() error) error {
	if failure := m.failure.Load(); failure != nil {
		return fmt.Errorf("%q was not tried, since an earlier helper failed: %w", op, *failure)
	}
	if !m.busy.TryLock() {
		return m.Fail(errOverlap)
	}
	defer m.busy.Unlock()
	return m.Fail(m.advance(ctx, op, do))
}

func (m *Migrator) advance(ctx context.Context, op string, do func() error) error {
	err := m.db.CanMigrate(ctx)
	if job := m.journal.Job; err == nil && job != nil && m.position == len(m.journal.Done) && (job.Op != op || job.Phase != converting) {
		err = m.settle(ctx)
	}
	switch done := m.journal.Done; {
	case err != nil:
	case m.position == len(done):
		err = do()
	case !standsFor(done[m.position], op):
		err = errs.New(errs.ErrInvalid, "an earlier run of the step did %q where this one does %q: a step that is half done must begin as it did", done[m.position], op)
	}
	if err == nil {
		m.position++
	}
	return err
}

// mustBeFirst is for an op that stands for a function of the application. If a step
// had it twice, a later run could not tell which of the two is done.
func (m *Migrator) mustBeFirst(op, remedy string) error {
	if slices.Contains(m.journal.Done[:m.position], op) {
		return m.Fail(errs.New(errs.ErrInvalid, "the step has %q twice: %s", op, remedy))
	}
	return nil
}

// Once runs fn in a transaction, unless an earlier run of the step has.
func (m *Migrator) Once(ctx context.Context, name string, fn func(context.Context) error) error {
	op := "once " + name
	if name == "" || fn == nil {
		return m.Fail(errs.New(errs.ErrInvalid, "Once needs a name and a function"))
	}
	if err := m.mustBeFirst(op, "give each Once a name of its own"); err != nil {
		return err
	}
	return m.once(ctx, op, func() error {
		return m.commit(ctx, func(w *work, j *journal) error {
			j.finish(op)
			return w.call(ctx, false, fn)
		})
	})
}
