package bolt

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/embedded"
)

type engine struct {
	db *bbolt.DB
	// counts has the spaces that the file had at Open.
	counts map[string]*leafCounts
	// lostMeta says that Open found a meta page destroyed.
	lostMeta bool

	writing   sync.Mutex // held during Update
	unchecked *unchecked
	wrote     bool
	// unsynced is the ID of the transaction being committed, or of one whose sync
	// failed, or 0. bbolt shows a transaction to new readers before that sync.
	unsynced atomic.Int64
	failure  error // of that sync

	// stuck is set if bbolt panicked while it held its locks, which happens when
	// the start of the file is destroyed under it. Any call that needs them would hang.
	stuck atomic.Bool
}

var errStuck = damaged("it was overwritten or truncated while it was open")

func (e *engine) begin(writable bool) (tx *bbolt.Tx, err error) {
	if e.stuck.Load() || guard(func() error { tx, err = e.db.Begin(writable); return nil }) != nil {
		e.stuck.Store(true)
		return nil, errStuck
	}
	return tx, err
}

// Snapshot returns a read transaction for all readers to share. That is safe
// because a read transaction changes nothing of its own but atomic counters.
func (e *engine) Snapshot() (embedded.Snapshot, error) {
	tx, err := e.begin(false)
	if err != nil {
		return nil, err
	}
	if int64(tx.ID()) == e.unsynced.Load() {
		e.writing.Lock()
		defer e.writing.Unlock()
		if e.failure != nil {
			_ = tx.Rollback()
			return nil, e.failure
		}
	}
	return snapshot{e, tx}, nil
}

type snapshot struct {
	engine *engine
	tx     *bbolt.Tx
}

func (s snapshot) Cursor() embedded.Cursor { return &cursor{tx: s.tx, counts: s.engine.counts} }

// check checks the pages of some spaces, or without any, all of the file.
func (s snapshot) check(ctx context.Context, spaces []string) error {
	f := s.engine.unchecked.pages
	switch {
	case len(spaces) > 0:
		return checkSpaces(ctx, f, s.tx, spaces)
	case s.engine.lostMeta:
		return errLostMeta
	}
	return checkFile(ctx, f, s.tx)
}

func (s snapshot) Release() {
	if !s.engine.stuck.Load() {
		_ = s.tx.Rollback() // fails only if called twice
	}
}

func (e *engine) Update(fn func(embedded.Txn) error, yield func()) error {
	e.writing.Lock()
	defer e.writing.Unlock()
	if e.failure != nil {
		return e.failure
	}
	return guard(func() error {
		tx, err := e.begin(true)
		if err != nil {
			return err
		}
		defer tx.Rollback() //nolint:errcheck // after Commit it has nothing to do
		t := &txn{cursor: cursor{tx: tx}, unchecked: e.unchecked}
		if err := fn(t); err != nil || !t.changed {
			return err
		}
		e.wrote = true
		defer e.yieldToRemap(yield)()
		return e.commit(tx)
	})
}

const minGrowth = 256 << 10

func (e *engine) commit(tx *bbolt.Tx) error {
	// The file grows in steps, since each costs a sync. bbolt's own is 16 MiB even for a tiny file.
	e.db.AllocSize = int(min(max(tx.Size()/8, minGrowth), 16<<20))
	id := tx.ID()
	e.unsynced.Store(int64(id))
	err := tx.Commit()
	if err != nil && e.shows(id) {
		// Which pages are free now depends on what reached the disk, so no further write is safe.
		e.failure = fmt.Errorf("%s could not be synced (%w): close the store and open it again", e.db.Path(), err)
		return errs.New(stores.ErrUnknownOutcome, "%v: %w", stores.ErrUnknownOutcome, e.failure)
	}
	e.unsynced.Store(0)
	if err != nil {
		return fmt.Errorf("nothing was committed to %s: %w", e.db.Path(), err)
	}
	return nil
}

// shows reports whether a transaction got as far as writing its meta page.
func (e *engine) shows(id int) (shown bool) {
	_ = e.db.View(func(tx *bbolt.Tx) error { // fails only if growing the map failed, which comes earlier
		shown = tx.ID() == id
		return nil
	})
	return shown
}

// yieldInterval is about half of what a commit that outgrows the memory map waits.
const yieldInterval = 25 * time.Millisecond

// yieldToRemap calls yield, until it is stopped, whenever the commit waits to grow
// the map. For that bbolt needs every read transaction to end, and the only sign
// is that new ones cannot begin. A commit that is merely slow must not yield,
// since readers could then get no snapshot until it has synced.
func (e *engine) yieldToRemap(yield func()) (stop func()) {
	stopped := make(chan struct{})
	timer := time.AfterFunc(yieldInterval, func() {
		for began := e.probe(); ; {
			select {
			case <-stopped:
				return
			case <-time.After(yieldInterval):
			}
			select {
			case <-began:
				began = e.probe()
			default:
				yield()
			}
		}
	})
	return func() {
		timer.Stop()
		close(stopped)
	}
}

// probe returns a channel that is closed once a read transaction could begin.
func (e *engine) probe() <-chan struct{} {
	began := make(chan struct{})
	go func() {
		defer close(began)
		if tx, err := e.begin(false); err == nil {
			snapshot{e, tx}.Release()
		}
	}()
	return began
}

func (e *engine) Close() error {
	if e.stuck.Load() {
		return errStuck
	}
	if e.wrote && e.failure == nil {
		// An empty commit puts the last one in both meta pages, so that either may be lost.
		// If it fails, the file is as a crash would leave it.
		_ = guard(func() error { return e.db.Update(func(*bbolt.Tx) error { return nil }) })
	}
	return e.db.Close()
}
