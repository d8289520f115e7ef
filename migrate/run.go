package migrate

import (
	"context"
	"fmt"
	"time"

	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/migration"
	"github.com/kvmap/kvmap/internal/engine/migration/spaces"
	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
)

// Step is one change to a store. Once it is released, keep its name and its place.
type Step struct {
	Name string
	// Run makes the change. If it fails or is killed, it is called again from its
	// start, and the helpers that had finished do nothing.
	Run func(ctx context.Context, m *Migration) error
}

// Option is a setting for Run and DryRun.
type Option func(*settings)

type settings struct {
	progress func(Progress)
	lock     []kv.LockOption
}

// OnProgress has report called after each batch.
func OnProgress(report func(Progress)) Option { return func(s *settings) { s.progress = report } }

// Lease sets the lease of the lock, as [kv.Lease] does: how long Run waits for a
// process that died in a migration.
func Lease(d time.Duration) Option {
	return func(s *settings) { s.lock = append(s.lock, kv.Lease(d)) }
}

func newSettings(opts []Option) (s settings) {
	for _, opt := range opts {
		opt(&s)
	}
	return s
}

func coreOf(db *mapper.DB) *core.DB { return (*engine.DB)(db).Core() }

// Run applies, in order, the steps that the store has not had. One process at a
// time does so, and the others wait for it. With no step to apply, Run takes no
// lock and writes nothing, unless a later program is in the middle of its steps. Then
// it waits for that program, or opens the entities if it has died.
//
// The store's steps and the given ones must agree as far as both go, or Run
// returns ErrSchema. On an unordered store it returns ErrUnsupported.
func Run(ctx context.Context, db *mapper.DB, steps []Step, opts ...Option) error {
	s := newSettings(opts)
	needed, err := hasWork(ctx, db, steps)
	if err != nil || !needed {
		return err
	}
	if err := migration.CanMigrate(ctx, coreOf(db)); err != nil {
		return err
	}
	locks, err := kv.OpenLocks(ctx, db, s.lock...)
	if err != nil {
		return err
	}
	lock, err := locks.Lock(ctx, entity.History)
	if err != nil {
		return err
	}
	return lock.Run(ctx, func(ctx context.Context) error { return s.applyPending(ctx, db, steps) })
}

// hasWork reports whether there is a step to apply, or an interrupted one to clean up after.
func hasWork(ctx context.Context, db *mapper.DB, steps []Step) (bool, error) {
	pending, err := pendingSteps(ctx, db, steps)
	if err != nil {
		return false, err
	}
	if len(pending) > 0 {
		return true, nil
	}
	return migration.NeedsRecovery(ctx, coreOf(db))
}

// applyPending is Run for a caller that has the lock, or has the store to itself.
func (s settings) applyPending(ctx context.Context, db *mapper.DB, steps []Step) error {
	history, err := openHistory(ctx, db)
	if err != nil {
		return err
	}
	migrator, err := migration.NewMigrator(ctx, coreOf(db))
	if err != nil {
		return err
	}
	// Another process may have applied steps meanwhile. From here on, none can.
	pending, err := pendingSteps(ctx, db, steps)
	if err != nil {
		return err
	}
	if len(pending) == 0 {
		return migrator.Recover(ctx, func(step string) spaces.Report { return reporter(step, s.progress) })
	}
	m := &Migration{db: db, migrator: migrator}
	for i := len(steps) - len(pending); i < len(steps); i++ {
		step := steps[i]
		addToHistory := func(ctx context.Context) error {
			return history.Insert(ctx, &applied{Number: i + 1, Name: step.Name, At: time.Now().UTC()})
		}
		if err := s.applyStep(ctx, m, step, i == len(steps)-1, addToHistory); err != nil {
			return fmt.Errorf("step %q: %w", step.Name, err)
		}
	}
	return nil
}

func (s settings) applyStep(ctx context.Context, m *Migration, step Step, last bool, addToHistory func(context.Context) error) error {
	if err := m.migrator.Begin(ctx, step.Name, reporter(step.Name, s.progress)); err != nil {
		return err
	}
	if err := step.Run(coreOf(m.db).Hooks.WithMigration(ctx), m); err != nil {
		return err
	}
	return m.migrator.End(ctx, last, addToHistory)
}
