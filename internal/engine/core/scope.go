package core

import (
	"context"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/engine/batch"
	"github.com/kvmap/kvmap/internal/engine/hooks"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// scope is the ctx that Update or View gives its function. Calls made with it find
// the transaction or the snapshot in it.
type scope struct {
	context.Context
	db *DB
	// Either tx or snapshot is nil.
	tx       *Tx
	snapshot *Snapshot
	readOnly bool
	ended    atomic.Bool
	// failed says that the writes of the function are undone.
	failed atomic.Bool
	// afterView has the functions given to AfterCommit, if the scope is a View's.
	isView    bool
	afterView hooks.Queue
}

// Value has the scope under its DB as the key, so that other DBs do not see it.
func (s *scope) Value(key any) any {
	if key == any(s.db) || key == (innermostScope{}) {
		return s
	}
	return s.Context.Value(key)
}

var errEnded = errs.New(errs.ErrClosed,
	"the transaction has ended: use its ctx only until the function given to Update or View returns")

// ErrReadOnly is the error of a write inside View.
var ErrReadOnly = errs.New(errs.ErrInvalid, "cannot write inside View: use Update")

// scope returns nil for a ctx that belongs to no transaction.
func (db *DB) scope(ctx context.Context) (*scope, error) {
	if db.closed.Load() {
		return nil, errClosed
	}
	s, _ := ctx.Value(db).(*scope)
	if s != nil && s.ended.Load() {
		return nil, errEnded
	}
	return s, nil
}

// TxOf returns the transaction that ctx belongs to, or nil, as in a View that reads a
// snapshot. It returns ErrClosed if either has ended, or the DB is closed.
func (db *DB) TxOf(ctx context.Context) (*Tx, error) {
	s, err := db.scope(ctx)
	if s == nil {
		return nil, err
	}
	return s.tx, nil
}

// SnapshotOf returns the snapshot that the View of ctx reads, or nil.
func (db *DB) SnapshotOf(ctx context.Context) *Snapshot {
	if s, ok := ctx.Value(db).(*scope); ok {
		return s.snapshot
	}
	return nil
}

// CheckWritable returns why no write can be made with ctx, or nil.
func (db *DB) CheckWritable(ctx context.Context) error {
	s, err := db.scope(ctx)
	if s != nil && s.readOnly {
		return ErrReadOnly
	}
	return err
}

// Update runs the application's function in a transaction, or as a part that can be
// undone of the one that ctx belongs to.
func (db *DB) Update(ctx context.Context, fn func(context.Context) error) error {
	return db.Transact(ctx, func(tx *Tx) error { return tx.Call(ctx, fn) })
}

// View runs a function that only reads: in the transaction or the snapshot of ctx, or
// else once in a new snapshot. On a store without snapshots it runs as in Update.
func (db *DB) View(ctx context.Context, fn func(context.Context) error) error {
	var last *scope
	err := db.view(ctx, func(ctx context.Context) error {
		last = ctx.(*scope)
		last.isView = true
		return fn(ctx)
	})
	if err != nil {
		return err
	}
	if waiting := last.afterView.Release(); len(waiting) > 0 {
		AfterCommit(ctx, func() { hooks.CallAll(waiting) })
	}
	return nil
}

func (db *DB) view(ctx context.Context, fn func(context.Context) error) error {
	outer, err := db.scope(ctx)
	switch {
	case err != nil:
		return err
	case outer != nil && outer.tx != nil:
		return outer.tx.CallReadOnly(ctx, fn)
	case outer != nil:
		return db.callInSnapshot(ctx, outer.snapshot, fn)
	}
	return db.withSnapshot(ctx, func(snapshot stores.Snapshot) error {
		if snapshot == nil {
			return db.Run(ctx, func(tx *Tx) error {
				tx.IsView = true
				if !db.Sharded() { // where a transaction cannot count at all
					if db.Capabilities.CountsAtOnce {
						tx.AllowLoneCount()
					}
				}
				return tx.CallReadOnly(ctx, fn)
			})
		}
		return db.callInSnapshot(ctx, &Snapshot{Snapshot: snapshot}, fn)
	})
}

func (db *DB) callInSnapshot(ctx context.Context, snapshot *Snapshot, fn func(context.Context) error) error {
	s := &scope{Context: ctx, db: db, snapshot: snapshot, readOnly: true}
	defer s.ended.Store(true)
	return fn(s)
}

// Transact runs fn all or nothing: in the transaction of ctx, or in a new one.
func (db *DB) Transact(ctx context.Context, fn func(*Tx) error) error {
	s, err := db.scope(ctx)
	switch {
	case err != nil:
		return err
	case s == nil:
		return db.Run(ctx, fn)
	case s.readOnly:
		return ErrReadOnly
	case ctx.Err() != nil:
		return ctx.Err()
	}
	if !s.tx.beginWrite() {
		return errConcurrentWrites
	}
	defer s.tx.endWrite()
	return s.tx.Undoable(func() error { return fn(s.tx) })
}

// Run runs fn in a transaction of its own, whatever ctx belongs to, and again after
// a conflict. It enforces references before the commit.
func (db *DB) Run(ctx context.Context, fn func(*Tx) error) error {
	var tx *Tx
	err := db.runner.Run(ctx, func(run *txn.Tx) error {
		db.Observers.Current(ctx).AddRun(run.Reruns > 0)
		tx = &Tx{Tx: run, db: db, ReadBeforeWrite: run.Reruns > 0}
		tx.beginWrite()
		if err := fn(tx); err != nil {
			return err
		}
		if tx.writesOverlapped.Load() {
			return errConcurrentWrites
		}
		if err := tx.EnforceRefs(ctx); err != nil {
			return err
		}
		tx.changes.Flush(run)
		return nil
	})
	if tx != nil {
		tx.explicitKeys.RaiseCounters(ctx)
	}
	if err == nil {
		hooks.CallAll(tx.afterCommit.Release())
	}
	return err
}

// RunBatch is Run for a batch of n records in [batch.Commit]. One that keeps losing to
// other writers gives up early, to be split.
func (db *DB) RunBatch(ctx context.Context, n int, fn func(*Tx) error) error {
	const maxReruns = 4
	return db.Run(ctx, func(tx *Tx) error {
		if n > 1 && tx.Reruns >= maxReruns {
			return batch.ErrContended
		}
		return fn(tx)
	})
}
