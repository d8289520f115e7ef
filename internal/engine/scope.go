package engine

import (
	"context"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/txn"
)

// scope is one call of Update or View. It is the ctx that their function gets.
type scope struct {
	context.Context
	work     *work
	readOnly bool
	ended    atomic.Bool
}

// Value makes the scope found under its DB, so that other DBs do not see it.
func (s *scope) Value(key any) any {
	if key == any(s.work.db) {
		return s
	}
	return s.Context.Value(key)
}

var (
	errEnded    = errs.New(errs.ErrClosed, "the transaction has ended: use its ctx only until the function given to Update or View returns")
	errReadOnly = errs.New(errs.ErrInvalid, "cannot write inside View: use Update")
)

// scope returns the transaction that ctx belongs to, or nil.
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

// reader returns what reads made with ctx go to.
func (db *DB) reader(ctx context.Context) (txn.Reader, error) {
	s, err := db.scope(ctx)
	if s == nil {
		return db.store, err
	}
	return s.work.tx, nil
}

// Update runs fn in a transaction, or as an undoable part of the one that ctx
// belongs to.
func (db *DB) Update(ctx context.Context, fn func(context.Context) error) error {
	return db.write(ctx, func(w *work) error { return w.call(ctx, false, fn) })
}

// View is Update for a function that only reads.
func (db *DB) View(ctx context.Context, fn func(context.Context) error) error {
	s, err := db.scope(ctx)
	switch {
	case err != nil:
		return err
	case s != nil:
		return s.work.call(ctx, true, fn)
	}
	return db.run(ctx, func(w *work) error { return w.call(ctx, true, fn) })
}

func (w *work) call(ctx context.Context, readOnly bool, fn func(context.Context) error) error {
	s := &scope{Context: ctx, work: w, readOnly: readOnly}
	defer s.ended.Store(true)
	w.careful = true // fn may act on an error, so each must be right when it is returned
	if readOnly {
		return fn(s)
	}
	return w.callOut(func() error { return fn(s) })
}

// write runs fn all or nothing: in the transaction of ctx, or in a new one.
func (db *DB) write(ctx context.Context, fn func(*work) error) error {
	s, err := db.scope(ctx)
	switch {
	case err != nil:
		return err
	case s == nil:
		return db.run(ctx, fn)
	case s.readOnly:
		return errReadOnly
	case ctx.Err() != nil:
		return ctx.Err()
	}
	if !s.work.begin() {
		return errShared
	}
	defer s.work.writing.Store(false)
	return s.work.try(fn)
}

var errShared = errs.New(errs.ErrInvalid, "goroutines wrote with a transaction's ctx at the same time: it is for one at a time")

// begin claims the transaction for a write. If another is under way, the failure
// of either could undo the other, so the whole transaction is spoilt.
func (w *work) begin() bool {
	free := w.writing.CompareAndSwap(false, true)
	if !free {
		w.spoilt.Store(true)
	}
	return free
}

// callOut runs the application's function in the midst of a write. It may write too.
func (w *work) callOut(fn func() error) (err error) {
	w.writing.Store(false)
	defer func() {
		if !w.begin() {
			err = errShared
		}
	}()
	return fn()
}

// run runs fn in a transaction of its own, whatever ctx belongs to.
func (db *DB) run(ctx context.Context, fn func(*work) error) error {
	var w *work
	err := db.runner.Run(ctx, func(tx *txn.Tx) error {
		w = &work{db: db, tx: tx, careful: tx.Reruns > 0}
		w.begin()
		if err := fn(w); err != nil {
			return err
		}
		if w.spoilt.Load() {
			return errShared
		}
		return w.enforceRefs(ctx)
	})
	if w != nil {
		w.explicit.raiseCounters(ctx, db)
	}
	return err
}
