package bolt

import (
	"fmt"
	"sync"
	"sync/atomic"

	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/stores/bolt/internal/pages"
	"github.com/kvmap/kvmap/stores/internal/embedded"
)

// file is an open bbolt file, with the checks of its pages. It knows nothing of the log.
type file struct {
	db    *bbolt.DB
	pages *pages.File
	// layout is where the leaves were at Open. The checkers check those before they are relied on.
	layout        *pages.Layout
	countCheckers map[string]*pages.CountChecker // by space
	writeChecker  *pages.WriteChecker
	// lostMeta says that Open found a meta page destroyed.
	lostMeta bool

	// publisher has the snapshot that reads share. It is nil until there are reads.
	publisher embedded.Publisher
	wrote     bool // since Open. Transactions that write do not overlap.

	// unsynced is the ID of a transaction that reads must not see, or 0. Either it is being
	// committed, and syncing is held, or its sync failed. bbolt shows it before that sync.
	unsynced atomic.Int64
	syncing  sync.Mutex
	// failure is the error of a failed sync, after which the file takes no writes.
	failure atomic.Pointer[error]

	// stuck is set if bbolt panicked while it held its locks, which happens when
	// the start of the file is destroyed under it. Any call that needs them would hang.
	stuck atomic.Bool
}

var errStuck = pages.Damaged("it was overwritten or truncated while it was open")

func (f *file) setLayout(layout *pages.Layout) {
	f.layout = layout
	f.countCheckers = pages.NewCountCheckers(f.pages, layout)
	f.writeChecker = pages.NewWriteChecker(f.pages, layout)
}

func (f *file) begin(writable bool) (tx *bbolt.Tx, err error) {
	if f.stuck.Load() {
		return nil, errStuck
	}
	damage := recoverDamage(func() error {
		tx, err = f.db.Begin(writable)
		return nil
	})
	if damage != nil {
		f.stuck.Store(true)
		return nil, errStuck
	}
	return tx, err
}

// beginRead returns a transaction that has nothing that could still be lost.
func (f *file) beginRead() (*bbolt.Tx, error) {
	for {
		tx, err := f.begin(false)
		if err != nil {
			return nil, err
		}
		if int64(tx.ID()) != f.unsynced.Load() {
			return tx, nil
		}
		f.endRead(tx)
		if err := f.waitForSync(); err != nil {
			return nil, err
		}
	}
}

func (f *file) waitForSync() error {
	f.syncing.Lock()
	defer f.syncing.Unlock()
	return f.failed()
}

func (f *file) endRead(tx *bbolt.Tx) {
	if !f.stuck.Load() {
		_ = tx.Rollback() // fails only if called twice
	}
}

// failed returns the reason, if any, why the file takes no more writes.
func (f *file) failed() error {
	if failure := f.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// update commits what fn writes. If failed returns an error afterwards and did not before, the
// outcome is unknown. After any other error nothing was committed. Calls must not overlap.
func (f *file) update(fn func(*fileWriter) error) error {
	if err := f.failed(); err != nil {
		return err
	}
	return recoverDamage(func() error {
		tx, err := f.begin(true)
		if err != nil {
			return err
		}
		defer tx.Rollback() //nolint:errcheck // after Commit it has nothing to do
		w := &fileWriter{tx: tx, checker: f.writeChecker}
		if err := fn(w); err != nil {
			return err
		}
		if !w.hasNewCommits {
			return f.commit(tx)
		}
		f.syncing.Lock()
		defer f.syncing.Unlock()
		f.unsynced.Store(int64(tx.ID()))
		defer func() {
			if f.failed() == nil {
				f.unsynced.Store(0)
			}
		}()
		return f.commit(tx)
	})
}

// The file grows by an eighth at a time, within these bounds, since each step costs a sync.
// bbolt's own step is maxGrowth even for a tiny file.
const (
	minGrowth = 256 << 10
	maxGrowth = 16 << 20
)

func (f *file) commit(tx *bbolt.Tx) error {
	f.wrote = true
	if f.publisher != nil {
		stopWatching := f.watchForRemap()
		defer stopWatching()
	}
	f.db.AllocSize = int(min(max(tx.Size()/8, minGrowth), maxGrowth))
	id := tx.ID()
	err := tx.Commit()
	if err == nil {
		return nil
	}
	if !f.isVisible(id) {
		return fmt.Errorf("nothing was committed to %s: %w", f.db.Path(), err)
	}
	// Which pages are free now depends on what reached the disk, so no further write is safe.
	err = fmt.Errorf("%s could not be synced (%w): close the store and open it again", f.db.Path(), err)
	f.failure.Store(&err)
	return err
}

// isVisible reports whether a transaction got as far as writing its meta page.
func (f *file) isVisible(id int) bool {
	visible := false
	_ = f.db.View(func(tx *bbolt.Tx) error { // fails only if growing the map failed, which comes earlier
		visible = tx.ID() == id
		return nil
	})
	return visible
}

func (f *file) close() error {
	if f.stuck.Load() {
		return errStuck
	}
	if f.wrote {
		// An empty commit puts the last one in both meta pages, so that either may be lost.
		// If it fails, the file is as a crash would leave it.
		_ = f.update(func(*fileWriter) error { return nil })
	}
	return f.db.Close()
}
