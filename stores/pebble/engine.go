package pebble

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/embedded"
	"github.com/kvmap/kvmap/stores/pebble/internal/pebblefs"
)

type engine struct {
	db       *pebble.DB
	fs       *pebblefs.FS
	lock     *pebble.Lock
	spaces   spaces
	ceilings ceilings
}

// Snapshot is taken between commits. Reading the database itself would not do:
// Pebble shows a batch before it has synced it.
func (e *engine) Snapshot() (embedded.Snapshot, error) {
	return snapshot{e.db.NewSnapshot(), e.spaces}, nil
}

type snapshot struct {
	state  *pebble.Snapshot
	spaces spaces
}

func (s snapshot) Cursor() embedded.Cursor { return &cursor{from: s.state, spaces: s.spaces} }

func (s snapshot) Release() { _ = s.state.Close() } // it has no error to give

func (e *engine) Update(fn func(embedded.Txn) error, _ func()) error {
	if err := e.failure(); err != nil {
		return err
	}
	t := &txn{cursor: cursor{from: e.db, spaces: e.spaces}, ceilings: e.ceilings, db: e.db, batch: e.db.NewBatch()}
	defer func() { _ = t.batch.Close() }() // fails only if called twice
	if err := fn(t); err != nil || t.batch.Empty() {
		return err
	}
	err := t.batch.Commit(pebble.Sync)
	e.fs.Fail(err)
	if err := e.failure(); err != nil {
		return errs.New(stores.ErrUnknownOutcome, "%v: %w", stores.ErrUnknownOutcome, err)
	}
	e.spaces = t.spaces
	return nil
}

func (e *engine) failure() error {
	if err := e.fs.Failure(); err != nil {
		return fmt.Errorf("the Pebble store takes no writes until it is closed and opened again, after this error: %w", err)
	}
	return nil
}

func (e *engine) compact(ctx context.Context) error {
	// Pebble keeps spent logs for reuse. Each flush swaps one for an empty log.
	e.fs.Shrink.Store(true)
	defer e.fs.Shrink.Store(false)
	for range memTables + 2 {
		if err := cmp.Or(e.failure(), ctx.Err()); err != nil {
			return err
		}
		if err := e.db.Flush(); err != nil {
			return err
		}
	}
	err := e.db.Compact(ctx, []byte{0}, bytes.Repeat([]byte{0xFF}, binary.MaxVarintLen64), false)
	return cmp.Or(e.failure(), explain(err))
}

func (e *engine) Close() error { return errors.Join(e.db.Close(), e.lock.Close()) }
