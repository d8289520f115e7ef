package migrate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/kvmap/kvmap/internal/engine"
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

func apply(opts []Option) (s settings) {
	for _, opt := range opts {
		opt(&s)
	}
	return s
}

// Run applies, in order, the steps that the store has not had. One process at a
// time does so, and the others wait for it. With no step to apply, Run takes no
// lock and writes nothing, unless a later program is in the midst of its steps. Then
// it waits for that program, or opens the entities if it has died.
//
// The store's steps and the given ones must agree as far as both go, or Run
// returns ErrSchema. On a sharded store it returns ErrUnsupported.
func Run(ctx context.Context, db *mapper.DB, steps []Step, opts ...Option) error {
	s := apply(opts)
	if work, err := hasWork(ctx, db, steps); err != nil || !work {
		return err
	}
	if err := engine.Of(db).CanMigrate(ctx); err != nil {
		return err
	}
	locks, err := kv.OpenLocks(ctx, db, s.lock...)
	if err != nil {
		return err
	}
	lock, err := locks.Lock(ctx, engine.HistoryEntity)
	if err != nil {
		return err
	}
	return lock.Run(ctx, func(ctx context.Context) error { return s.run(ctx, db, steps) })
}

func hasWork(ctx context.Context, db *mapper.DB, steps []Step) (bool, error) {
	if todo, err := pending(ctx, db, steps); err != nil || len(todo) > 0 {
		return true, err
	}
	return engine.Of(db).Unsettled(ctx)
}

func (s settings) run(ctx context.Context, db *mapper.DB, steps []Step) error {
	history, err := openHistory(ctx, db)
	if err != nil {
		return err
	}
	migrator, err := engine.Of(db).Migrator(ctx)
	if err != nil {
		return err
	}
	todo, err := pending(ctx, db, steps) // no other process can add to the history by now
	if err == nil && len(todo) == 0 {
		return migrator.Recover(ctx, func(step string) engine.Report { return reporter(step, s.progress) })
	}
	for i := 0; err == nil && i < len(todo); i++ {
		step := todo[i]
		number := len(steps) - len(todo) + i + 1
		err = migrator.Begin(ctx, step.Name, reporter(step.Name, s.progress))
		if err == nil {
			err = step.Run(ctx, &Migration{db, migrator})
		}
		if err == nil {
			err = migrator.End(ctx, i == len(todo)-1, func(ctx context.Context) error {
				return history.Insert(ctx, &applied{Number: number, Name: step.Name, At: time.Now().UTC()})
			})
		}
		if err != nil {
			err = fmt.Errorf("step %q: %w", step.Name, err)
		}
	}
	return err
}

// DryRun applies the pending steps to a copy of the store, and returns what Run
// would. It only reads the store, which may be read-only. The copy is a file in
// [os.TempDir], and is removed at the end.
//
// While the steps run, a write through db is ErrInvalid, and so is one with their
// ctx to any DB but the copy. Whatever else they do, they do. The copy is no
// snapshot, so writers at work can cause errors that Run would not meet, and it has
// a file's size limits.
func DryRun(ctx context.Context, db *mapper.DB, steps []Step, opts ...Option) (err error) {
	if todo, err := pending(ctx, db, steps); err != nil || len(todo) == 0 {
		return err
	}
	if err := engine.Of(db).CanMigrate(ctx); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "kvmap-dry-run")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	scratch, err := mapper.Open(ctx, "bolt:"+filepath.Join(dir, "copy.db"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, scratch.Close()) }()
	if err := engine.Of(db).Mirror(ctx, engine.Of(scratch)); err != nil {
		return err
	}
	return engine.Of(db).Rehearse(ctx, engine.Of(scratch), func(ctx context.Context) error { return apply(opts).run(ctx, scratch, steps) })
}
