package core

import (
	"context"
	"errors"
	"sync"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/schemas"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// Snapshot is what a View reads on a store that has snapshots. All that it keeps is the
// schema of each entity that was read.
type Snapshot struct {
	stores.Snapshot
	mu      sync.Mutex
	schemas map[*schemas.Handle]*entity.Schema
}

// OnDiscard does nothing, since what was read from a snapshot is never taken back.
func (*Snapshot) OnDiscard(func()) {}

// schemaOf returns the schema that an entity has in the snapshot.
func (s *Snapshot) schemaOf(ctx context.Context, h *Handle) (*entity.Schema, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if schema, ok := s.schemas[h.Handle]; ok {
		return schema, nil
	}
	schema, err := h.SchemaIn(ctx, s.Snapshot)
	if err != nil {
		return nil, err
	}
	if s.schemas == nil {
		s.schemas = map[*schemas.Handle]*entity.Schema{}
	}
	s.schemas[h.Handle] = schema
	return schema, nil
}

// withSnapshot calls read with a snapshot of the store, or with nil if it has none.
func (db *DB) withSnapshot(ctx context.Context, read func(stores.Snapshot) error) error {
	if err := db.CheckOpen(); err != nil {
		return err
	}
	if db.Sharded() || db.isSnapshot {
		return read(nil)
	}
	snapshot, err := stores.OpenSnapshot(ctx, db.Driver)
	if errors.Is(err, stores.ErrNoSnapshots) {
		return read(nil)
	}
	if err != nil {
		return err
	}
	defer func() { _ = snapshot.Close() }() // what was read stands even if this fails
	return read(snapshot)
}

// AtOneMoment calls read with a DB that cannot write, and whose records, catalog and
// counters stay as they are now. If the store has no snapshots, read gets db itself.
func (db *DB) AtOneMoment(ctx context.Context, read func(*DB) error) error {
	return db.withSnapshot(ctx, func(snapshot stores.Snapshot) error {
		if snapshot == nil {
			return read(db)
		}
		capabilities := db.Capabilities
		capabilities.Owned = true // nobody else changes it, so schemas need no lease
		fixed := New(snapshotStore{Snapshot: snapshot, capabilities: capabilities})
		fixed.Driver = db.Driver
		fixed.isSnapshot = true
		fixed.Schemas.InheritTypes(&db.Schemas.Cache)
		return read(fixed)
	})
}

// IsSnapshot reports whether the DB is one that [DB.AtOneMoment] made of a snapshot.
func (db *DB) IsSnapshot() bool { return db.isSnapshot }

// snapshotStore is a snapshot as a store that refuses writes.
type snapshotStore struct {
	stores.Snapshot
	capabilities stores.Capabilities
}

var errSnapshotWrite = errs.New(errs.ErrInvalid, "cannot write to a snapshot")

func (s snapshotStore) Capabilities() stores.Capabilities { return s.capabilities }

// Commit passes the checks of a transaction that only read, since nothing has changed.
func (snapshotStore) Commit(ctx context.Context, b *stores.Batch) error {
	if len(b.Writes) > 0 {
		return errSnapshotWrite
	}
	return ctx.Err()
}

func (snapshotStore) DropSpace(context.Context, string) error { return errSnapshotWrite }
