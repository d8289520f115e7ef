package pebble

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/cockroachdb/pebble/v2"

	"github.com/kvmap/kvmap/stores/internal/embedded"
)

// Backup writes a consistent copy of the store to a new directory, beside reads
// and commits. If it fails, it removes the directory.
func (s *Store) Backup(ctx context.Context, dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if err := s.copyTo(ctx, dir); err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	return nil
}

// copyTo copies entry by entry. Unlike Pebble's own checkpoint, that works on a store that is open read-only.
func (s *Store) copyTo(ctx context.Context, dir string) error {
	to, err := openEngine(dir, Config{})
	if err != nil {
		return err
	}
	err = embedded.WithSnapshot(ctx, s.store, func(current embedded.Snapshot) error {
		return to.copyFrom(ctx, current.(snapshot).state)
	})
	return errors.Join(explain(err), to.Close())
}

func (e *engine) copyFrom(ctx context.Context, from *pebble.Snapshot) (err error) {
	entries, err := from.NewIter(nil)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, entries.Close()) }()
	for entries.First(); entries.Valid(); {
		if err := e.copyBatch(ctx, entries); err != nil {
			return err
		}
	}
	return cmp.Or(entries.Error(), e.db.Flush(), e.fs.Failure())
}

// copyBatch writes about a megabyte of entries without a sync, and moves past them.
func (e *engine) copyBatch(ctx context.Context, entries *pebble.Iterator) error {
	const bytesPerBatch = 1 << 20
	batch := e.db.NewBatch()
	defer func() { _ = batch.Close() }() // fails only if called twice
	for ; entries.Valid() && batch.Len() < bytesPerBatch; entries.Next() {
		if err := batch.Set(entries.Key(), entries.Value(), nil); err != nil {
			return err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := batch.Commit(pebble.NoSync); err != nil {
		return err
	}
	return e.fs.Failure()
}
