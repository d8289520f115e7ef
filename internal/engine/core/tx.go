package core

import (
	"context"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/autokey"
	"github.com/kvmap/kvmap/internal/engine/changelog"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/hooks"
	"github.com/kvmap/kvmap/internal/engine/refs"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// Tx is one run of a transaction. Records are changed through [Tx.Write]. The embedded
// Put and Delete are for bookkeeping, such as a migration's journal.
type Tx struct {
	*txn.Tx
	// ReadBeforeWrite makes the writer read whether new keys and unique values are
	// free. Without it the commit checks that, which saves a round trip. If the check
	// fails, the rerun reads them, and so can name the cause.
	ReadBeforeWrite bool
	// Bytes is the size of the records written, and of their changes in logs.
	Bytes int
	// IsView says that the transaction is a View's own, and so writes nothing.
	IsView bool
	// SkipHooks is for a transaction that will be rolled back. A hook could have effects outside it.
	SkipHooks bool
	// OnCascade is nil, or is told of each record that an ondelete tag deletes or unlinks.
	OnCascade func(entity string, key []byte, deleted bool)

	db *DB
	// refs has the records whose references are still to be enforced.
	refs refs.Pending
	// explicitKeys is what the counters of auto keys must pass after the commit.
	explicitKeys autokey.Explicit
	changes      changelog.Pending
	// edits is nil unless RecordEdits was called.
	edits EditLog
	// isPart says that it commits a [Part], whose call has seen to the lease already.
	isPart bool
	// now is the time for created and updated fields, in msgpack. It is nil until one needs it.
	now []byte
	// hookDepth is how many hooks have led to the write that is under way.
	hookDepth   int
	afterCommit hooks.Queue

	writing          atomic.Bool
	writesOverlapped atomic.Bool
}

// DB returns the DB that the transaction is in.
func (tx *Tx) DB() *DB { return tx.db }

// Undoable runs fn, and undoes its writes if it fails or panics. Use it and not the
// embedded Try, which would leave their references to be enforced.
func (tx *Tx) Undoable(fn func() error) error {
	written := len(tx.refs.Written)
	deleted := len(tx.refs.Deleted)
	waiting := tx.afterCommit.Len()
	succeeded := false
	defer func() {
		if !succeeded {
			tx.refs.Written = tx.refs.Written[:written]
			tx.refs.Deleted = tx.refs.Deleted[:deleted]
			tx.afterCommit.Truncate(waiting)
		}
	}()
	err := tx.Try(fn)
	succeeded = err == nil
	return err
}

// Use returns the schema to write an entity with, or ErrSchema if a migration or a
// copy has closed it. The commit checks that the schema is still current. On a sharded
// store it cannot, so Use relies on the lease.
func (tx *Tx) Use(ctx context.Context, h *Handle) (*entity.Schema, error) {
	if h.Staged() {
		return h.Schema()
	}
	if tx.db.Sharded() && !tx.isPart {
		return h.SchemaToWrite(ctx)
	}
	s, err := h.Schema()
	if err != nil {
		return nil, err
	}
	if !tx.db.Sharded() {
		tx.Presume(catalog.MarkerSpace, s.MarkerKey, true)
	}
	return s, s.Writable()
}

// Prefetch reads keys in one request, for later reads of the transaction to find.
func (tx *Tx) Prefetch(ctx context.Context, keys []stores.Key) error {
	if len(keys) == 0 {
		return nil
	}
	return tx.Get(ctx, keys, func(int, stores.Entry) error { return nil })
}

// Record returns the record under a key, as the transaction has left it so far.
func (tx *Tx) Record(ctx context.Context, s *entity.Schema, key []byte) (entity.Record, error) {
	e, found, err := tx.GetOne(ctx, s.Space, key)
	if err != nil || !found {
		return entity.Record{}, errs.InRecord(s.Name, nil, err)
	}
	return openRecord(s, e)
}

func openRecord(s *entity.Schema, e stores.Entry) (entity.Record, error) {
	opener := entity.Opener{Schema: s}
	document, err := opener.OpenDoc(e)
	if err != nil {
		return entity.Record{}, err
	}
	if err := s.CheckIndexable(opener.Record); err != nil {
		return entity.Record{}, s.Fail(e.Key, err)
	}
	return entity.Record{Record: opener.Record, Document: document, Expires: e.Expires}, nil
}

// Call runs the application's function with a ctx that belongs to the transaction.
func (tx *Tx) Call(ctx context.Context, fn func(context.Context) error) error {
	s := tx.newScope(ctx, false)
	succeeded := false
	defer func() {
		s.failed.Store(!succeeded)
		s.ended.Store(true)
	}()
	err := tx.AllowWrites(func() error { return fn(s) })
	succeeded = err == nil
	return err
}

// CallReadOnly is Call with a ctx that cannot write.
func (tx *Tx) CallReadOnly(ctx context.Context, fn func(context.Context) error) error {
	s := tx.newScope(ctx, true)
	defer s.ended.Store(true)
	return fn(s)
}

func (tx *Tx) newScope(ctx context.Context, readOnly bool) *scope {
	// The application may act on an error, so each must be right when it is returned.
	tx.ReadBeforeWrite = true
	return &scope{Context: ctx, db: tx.db, tx: tx, readOnly: readOnly}
}

var errConcurrentWrites = errs.New(errs.ErrInvalid,
	"goroutines wrote with a transaction's ctx at the same time: it is for one at a time")

// beginWrite reports whether no other write is under way. If one is, the failure of
// either could undo the other, so the whole transaction will fail.
func (tx *Tx) beginWrite() bool {
	free := tx.writing.CompareAndSwap(false, true)
	if !free {
		tx.writesOverlapped.Store(true)
	}
	return free
}

func (tx *Tx) endWrite() { tx.writing.Store(false) }

// AllowWrites runs the application's function in the middle of a write, and lets it
// make writes of its own.
func (tx *Tx) AllowWrites(fn func() error) (err error) {
	tx.endWrite()
	defer func() {
		if !tx.beginWrite() {
			err = errConcurrentWrites
		}
	}()
	return fn()
}
