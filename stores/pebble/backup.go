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
	to, err := openEngine(dir, false)
	if err == nil {
		// Unlike Pebble's own checkpoint, this works on a store that is open read-only.
		err = embedded.WithSnapshot(ctx, s.store, func(current embedded.Snapshot) error { return to.fill(ctx, current.(snapshot).state) })
		err = errors.Join(explain(err), to.Close())
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	return nil
}

func (e *engine) fill(ctx context.Context, from *pebble.Snapshot) (err error) {
	const bytesPerBatch = 1 << 20
	entries, err := from.NewIter(nil)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, entries.Close()) }()
	for more := entries.First(); more && err == nil; {
		batch := e.db.NewBatch()
		for ; more && err == nil && batch.Len() < bytesPerBatch; more = entries.Next() {
			err = batch.Set(entries.Key(), entries.Value(), nil)
		}
		err = cmp.Or(err, ctx.Err())
		if err == nil {
			err = batch.Commit(pebble.NoSync)
		}
		err = cmp.Or(err, batch.Close(), e.fs.Failure())
	}
	if err != nil {
		return err
	}
	return cmp.Or(entries.Error(), e.db.Flush(), e.fs.Failure())
}
