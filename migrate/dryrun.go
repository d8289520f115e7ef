package migrate

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/migration"
	"github.com/kvmap/kvmap/internal/engine/migration/storecopy"
	"github.com/kvmap/kvmap/internal/tempdir"
	"github.com/kvmap/kvmap/mapper"
)

// DryRun applies the pending steps to a copy of the store, and returns what Run
// would. It only reads the store, which may be read-only. The copy is a file in
// [os.TempDir], and is removed at the end.
//
// While the steps run, a write through db is ErrInvalid, and so is one with their
// ctx to any DB but the copy. Whatever else they do, they do. The copy has a file's
// size limits. If the store has no snapshots, writers at work can cause errors that
// Run would not meet.
func DryRun(ctx context.Context, db *mapper.DB, steps []Step, opts ...Option) (err error) {
	pending, err := pendingSteps(ctx, db, steps)
	if err != nil || len(pending) == 0 {
		return err
	}
	if err := migration.CanMigrate(ctx, coreOf(db)); err != nil {
		return err
	}

	dir, err := tempdir.Make()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dir.Remove()) }()
	scratch, err := mapper.Open(ctx, "bolt:"+filepath.Join(dir.Path, "copy.db"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, scratch.Close()) }()
	(*engine.DB)(scratch).UseConversions((*engine.DB)(db).Conversions())
	coreOf(scratch).UseKeys(coreOf(db).Keys())

	if err := storecopy.Mirror(ctx, coreOf(db), coreOf(scratch)); err != nil {
		return err
	}
	return coreOf(db).DryRun(ctx, coreOf(scratch), func(ctx context.Context) error {
		return newSettings(opts).applyPending(ctx, scratch, steps)
	})
}
