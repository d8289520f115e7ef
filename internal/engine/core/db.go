// Package core has what every use of a store shares: the running of transactions, the one
// [Reader] and the one [Writer].
//
// It knows an entity by its catalog entry. A Go type is an addition, so the writer
// keeps up indexes and references that the running program does not declare.
package core

import (
	"context"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/autokey"
	"github.com/kvmap/kvmap/internal/engine/hooks"
	"github.com/kvmap/kvmap/internal/engine/loops"
	"github.com/kvmap/kvmap/internal/engine/schemas"
	"github.com/kvmap/kvmap/internal/engine/tracker"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/crypt"
	"github.com/kvmap/kvmap/internal/observe"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// DB is one open store.
type DB struct {
	// Driver is the store that New was given. Use it only to look for optional methods.
	Driver stores.Store
	// Store is what to read and write through.
	Store        stores.Store
	Capabilities stores.Capabilities
	Schemas      *Schemas
	Counters     autokey.Store
	// Loops knows which records have moved under a loop over a query.
	Loops loops.Set
	Hooks hooks.Registry
	// Observers is nil if there are none. It is set before the DB is used.
	Observers *observe.Hub

	runner  *txn.Runner
	tracker *tracker.Store
	closed  atomic.Bool
	// isSnapshot says that Store is a snapshot of Driver.
	isSnapshot bool
}

// New returns the DB for a store.
func New(store stores.Store) *DB {
	db := &DB{Driver: store, Capabilities: store.Capabilities(), tracker: &tracker.Store{Store: store}}
	db.Schemas = &Schemas{db: db}
	db.Store = db.tracker
	switch {
	case db.Sharded():
		db.runner = txn.NewRunner(noScans{db.Store}, db.Schemas.OnCheckFailed)
	case db.Capabilities.Owned:
		db.runner = txn.NewRunner(db.Store, db.Schemas.OnCheckFailed)
	default:
		db.Store = db.Schemas.RenewingLeases(db.tracker)
		db.runner = txn.NewRunner(db.Store, db.Schemas.OnCheckFailed)
		db.runner.ShareTurns(catalog.MarkerSpace) // commits check a key in that space anyway
		db.runner.OnTurnFailure(func(err error) {
			db.Observers.Fail("turn", "", "a transaction's turn could not be renewed or ended, so it expires", err)
		})
	}
	db.Counters = autokey.Store{Runner: db.runner, Records: db.Store, Ordered: db.Capabilities.Ordered}
	db.Schemas.Init(schemas.Config{
		Driver:       store,
		Store:        db.Store,
		Capabilities: db.Capabilities,
		Sharded:      db.Sharded(),
		Counters:     db.Counters,
	})
	return db
}

// UseKeys sets the encryption keys, before the DB is used.
func (db *DB) UseKeys(ring *crypt.Keyring) { db.Schemas.UseKeys(ring) }

// Keys returns the encryption keys, or nil.
func (db *DB) Keys() *crypt.Keyring { return db.Schemas.Keys() }

// Close closes the store.
func (db *DB) Close() error {
	if db.closed.Swap(true) {
		return nil
	}
	return db.Store.Close()
}

var errClosed = errs.New(errs.ErrClosed, "the DB is closed")

// CheckOpen returns ErrClosed once the DB is closed.
func (db *DB) CheckOpen() error {
	if db.closed.Load() {
		return errClosed
	}
	return nil
}

// Sharded reports whether a transaction can hold only one record.
func (db *DB) Sharded() bool { return !db.Capabilities.Atomic || !db.Capabilities.Ordered }

// DryRun calls fn with a ctx that can write to no DB but scratch.
func (db *DB) DryRun(ctx context.Context, scratch *DB, fn func(context.Context) error) error {
	return db.tracker.DryRun(ctx, scratch.tracker, fn)
}

// EditCatalog runs fn in a transaction of its own that changes catalog entries. On a
// sharded store it commits them one by one.
func (db *DB) EditCatalog(ctx context.Context, fn func(*txn.Tx) error) error {
	if !db.Sharded() {
		return db.runner.Run(ctx, fn)
	}
	return txn.NewRunner(entryByEntry{db.Store}, db.Schemas.OnCheckFailed).Run(ctx, fn)
}

// Declare merges declarations of entities into the catalog.
func (db *DB) Declare(ctx context.Context, entities ...*catalog.Entity) error {
	return db.EditCatalog(ctx, func(tx *txn.Tx) error {
		edit := catalog.NewEdit(tx)
		edit.Keys = db.Keys()
		for _, e := range entities {
			if err := edit.Declare(ctx, e); err != nil {
				return err
			}
		}
		return edit.Save(ctx)
	})
}
