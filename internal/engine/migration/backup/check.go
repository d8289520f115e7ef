package backup

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/integrity"
	"github.com/kvmap/kvmap/internal/engine/migration"
	"github.com/kvmap/kvmap/internal/engine/migration/spaces"
	"github.com/kvmap/kvmap/internal/engine/migration/storecopy"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/crypt"
	"github.com/kvmap/kvmap/internal/gotype/payload"
	"github.com/kvmap/kvmap/internal/tempdir"
	"github.com/kvmap/kvmap/stores"
)

// Check verifies a backup, and calls use with a DB that can be restored. That is the backup
// itself, unless it was made in the middle of a migration's helper: then it is a temporary
// copy in which the helper is undone or finished, as the next migrate.Run would do.
func Check(ctx context.Context, db *core.DB, use func(*core.DB) error) error {
	if err := stores.CheckIntegrity(ctx, db.Driver); err != nil {
		return err
	}
	step, err := migration.ReadProgress(ctx, db)
	if err != nil {
		return err
	}
	verifyAndUse := func(db *core.DB) error {
		if err := verify(ctx, db); err != nil {
			return err
		}
		return use(db)
	}
	if step == nil || step.Helper == "" {
		return verifyAndUse(db)
	}
	return withRecovered(ctx, db, verifyAndUse)
}

func withRecovered(ctx context.Context, db *core.DB, use func(*core.DB) error) (err error) {
	dir, err := tempdir.Make()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dir.Remove()) }()
	return withFile(ctx, filepath.Join(dir.Path, "recovered.db"), func(recovered *core.DB) error {
		recovered.UseKeys(db.Keys())
		if err := storecopy.Mirror(ctx, db, recovered); err != nil {
			return err
		}
		migrator, err := migration.NewMigrator(ctx, recovered)
		if err != nil {
			return err
		}
		quiet := func(string) spaces.Report { return func(string, string, int, int) {} }
		if err := migrator.Recover(ctx, quiet); err != nil {
			return err
		}
		return use(recovered)
	})
}

// verify checks all that a restore reads.
func verify(ctx context.Context, db *core.DB) error {
	entities, err := catalog.All(ctx, db.Store)
	if err != nil {
		return err
	}
	for _, e := range entities {
		if e.Readable() != nil {
			return errs.InRecord(e.Name, nil, errs.New(errs.ErrInvalid, "the backup was made during a copy or a restore, and lacks records"))
		}
		if _, err := db.Counters.Stored(ctx, e.Name); err != nil {
			return errs.InRecord(e.Name, nil, err)
		}
		if e.Type == nil {
			continue
		}
		if err := verifyEntity(ctx, db, e.Name); err != nil {
			return errs.InRecord(e.Name, nil, err)
		}
	}
	_, err = untyped.Imports(ctx, db)
	return err
}

// verifyEntity checks only the checksums of records that it has no key or no codec for.
func verifyEntity(ctx context.Context, db *core.DB, name string) error {
	findings, err := integrity.VerifyEntity(ctx, db, name, entity.Reference.Enforced)
	if len(findings) > 0 {
		first := findings[0]
		err := errs.New(errs.ErrCorrupt, "%v: verify lists the damage", first.Err)
		return errs.InRecord(name, first.Key, errs.InField(first.Field, err))
	}
	if errors.Is(err, crypt.ErrNoKeys) || errors.Is(err, crypt.ErrMissingKey) || errors.Is(err, payload.ErrNoCodec) {
		return integrity.CheckChecksumsOf(ctx, db, name)
	}
	return err
}
