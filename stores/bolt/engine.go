package bolt

import (
	"fmt"
	"sync"
	"sync/atomic"

	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/bolt/internal/pages"
	"github.com/kvmap/kvmap/stores/internal/embedded"
)

// engine is an [embedded.Engine] on a bbolt file.
type engine struct {
	db   *bbolt.DB
	file *pages.File
	// layout is where the leaves were at Open. The checkers check those before they are relied on.
	layout        *pages.Layout
	countCheckers map[string]*pages.CountChecker // by space
	writeChecker  *pages.WriteChecker
	// lostMeta says that Open found a meta page destroyed.
	lostMeta bool

	writing sync.Mutex // held during Update
	wrote   bool       // since Open
	// unsynced is the ID of the transaction being committed, or of one whose sync
	// failed, or 0. bbolt shows a transaction to new readers before that sync.
	unsynced atomic.Int64
	// failure is the error of a failed sync, after which the engine takes no writes.
	failure error

	// stuck is set if bbolt panicked while it held its locks, which happens when
	// the start of the file is destroyed under it. Any call that needs them would hang.
	stuck atomic.Bool
}

var errStuck = pages.Damaged("it was overwritten or truncated while it was open")

func (e *engine) setLayout(layout *pages.Layout) {
	e.layout = layout
	e.countCheckers = pages.NewCountCheckers(e.file, layout)
	e.writeChecker = pages.NewWriteChecker(e.file, layout)
}

func (e *engine) begin(writable bool) (tx *bbolt.Tx, err error) {
	if e.stuck.Load() {
		return nil, errStuck
	}
	damage := recoverDamage(func() error {
		tx, err = e.db.Begin(writable)
		return nil
	})
	if damage != nil {
		e.stuck.Store(true)
		return nil, errStuck
	}
	return tx, err
}

func (e *engine) Snapshot() (embedded.Snapshot, error) {
	tx, err := e.begin(false)
	if err != nil {
		return nil, err
	}
	if int64(tx.ID()) == e.unsynced.Load() {
		// This state may not be on the disk, so wait for the outcome of its sync.
		e.writing.Lock()
		defer e.writing.Unlock()
		if e.failure != nil {
			_ = tx.Rollback() // fails only if called twice
			return nil, e.failure
		}
	}
	return snapshot{engine: e, tx: tx}, nil
}

func (e *engine) Update(fn func(embedded.Txn) error, releaseSnapshot func()) error {
	e.writing.Lock()
	defer e.writing.Unlock()
	if e.failure != nil {
		return e.failure
	}
	return recoverDamage(func() error {
		tx, err := e.begin(true)
		if err != nil {
			return err
		}
		defer tx.Rollback() //nolint:errcheck // after Commit it has nothing to do
		t := &txn{cursor: cursor{tx: tx}, checker: e.writeChecker}
		if err := fn(t); err != nil {
			return err
		}
		if !t.changed {
			return nil
		}
		e.wrote = true
		stopWatching := e.watchForRemap(releaseSnapshot)
		defer stopWatching()
		return e.commit(tx)
	})
}

// The file grows by an eighth at a time, within these bounds, since each step costs a sync.
// bbolt's own step is maxGrowth even for a tiny file.
const (
	minGrowth = 256 << 10
	maxGrowth = 16 << 20
)

func (e *engine) commit(tx *bbolt.Tx) error {
	e.db.AllocSize = int(min(max(tx.Size()/8, minGrowth), maxGrowth))
	id := tx.ID()
	e.unsynced.Store(int64(id))
	err := tx.Commit()
	if err != nil && e.isVisible(id) {
		// Which pages are free now depends on what reached the disk, so no further write is safe.
		e.failure = fmt.Errorf("%s could not be synced (%w): close the store and open it again", e.db.Path(), err)
		return stores.Errorf(stores.ErrUnknownOutcome, "%v: %w", stores.ErrUnknownOutcome, e.failure)
	}
	e.unsynced.Store(0)
	if err != nil {
		return fmt.Errorf("nothing was committed to %s: %w", e.db.Path(), err)
	}
	return nil
}

// isVisible reports whether a transaction got as far as writing its meta page.
func (e *engine) isVisible(id int) bool {
	visible := false
	_ = e.db.View(func(tx *bbolt.Tx) error { // fails only if growing the map failed, which comes earlier
		visible = tx.ID() == id
		return nil
	})
	return visible
}

func (e *engine) Close() error {
	if e.stuck.Load() {
		return errStuck
	}
	if e.wrote && e.failure == nil {
		// An empty commit puts the last one in both meta pages, so that either may be lost.
		// If it fails, the file is as a crash would leave it.
		_ = recoverDamage(func() error { return e.db.Update(func(*bbolt.Tx) error { return nil }) })
	}
	return e.db.Close()
}
