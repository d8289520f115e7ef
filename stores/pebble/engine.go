package pebble

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/embedded"
	"github.com/kvmap/kvmap/stores/pebble/internal/pebblefs"
)

// engine is an [embedded.Engine] on a Pebble database.
type engine struct {
	reports *stores.Background

	db       *pebble.DB
	fs       *pebblefs.FS
	lock     *pebble.Lock
	cleaner  *tombstoneCleaner // nil if the store is read-only
	prefixes prefixTable       // as of the last commit
	// highestKeys holds, for the spaces that the writer has looked in, a key that none
	// exceeds. It answers the Absent checks of ascending keys without a lookup.
	highestKeys map[string][]byte
}

// Snapshot is taken between commits. Reading the database itself would not do:
// Pebble shows a batch before it has synced it.
func (e *engine) Snapshot() (embedded.Snapshot, error) {
	return snapshot{state: e.db.NewSnapshot(), prefixes: e.prefixes, cleaner: e.cleaner}, nil
}

type snapshot struct {
	state    *pebble.Snapshot
	cleaner  *tombstoneCleaner
	prefixes prefixTable
}

func (s snapshot) Cursor() embedded.Cursor {
	return &cursor{from: s.state, prefixes: s.prefixes, cleaner: s.cleaner}
}

func (s snapshot) Release() { _ = s.state.Close() } // it has no error to give

func (e *engine) Update(fn func(embedded.Txn) error) error {
	if err := e.failure(); err != nil {
		return err
	}
	t := &txn{cursor: cursor{from: e.db, prefixes: e.prefixes, cleaner: e.cleaner}, db: e.db, batch: e.db.NewBatch(), highestKeys: e.highestKeys}
	defer func() { _ = t.batch.Close() }() // fails only if called twice
	if err := fn(t); err != nil {
		return err
	}
	if t.batch.Empty() {
		return nil
	}
	// The file system hides a write's error from Pebble, so a Commit that succeeds proves nothing.
	e.fs.Fail(t.batch.Commit(pebble.Sync))
	if err := e.failure(); err != nil {
		return stores.Errorf(stores.ErrUnknownOutcome, "%v: %w", stores.ErrUnknownOutcome, err)
	}
	e.prefixes = t.prefixes
	return nil
}

// failure returns why the engine takes no more writes, or nil.
func (e *engine) failure() error {
	if err := e.fs.Failure(); err != nil {
		return fmt.Errorf("the Pebble store takes no writes until it is closed and opened again, after this error: %w", err)
	}
	return nil
}

func (e *engine) compact(ctx context.Context) error {
	// Pebble keeps old logs for reuse. Each flush swaps one for an empty log.
	e.fs.ShrinkLogs.Store(true)
	defer e.fs.ShrinkLogs.Store(false)
	for range memTables + 2 {
		if err := cmp.Or(e.failure(), ctx.Err()); err != nil {
			return err
		}
		if err := e.db.Flush(); err != nil {
			return err
		}
	}
	aboveAllPrefixes := bytes.Repeat([]byte{0xFF}, binary.MaxVarintLen64)
	err := e.db.Compact(ctx, []byte{0}, aboveAllPrefixes, false)
	return cmp.Or(e.failure(), explain(err))
}

func (e *engine) Close() error {
	e.cleaner.close()
	return errors.Join(e.db.Close(), e.lock.Close())
}
