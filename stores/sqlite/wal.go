package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/resync"
)

const (
	// walLimit is four times the size at which SQLite tries a checkpoint by itself.
	walLimit = 16 << 20
	// firstWALWait and longestWALWait bound how long writes wait for reads to leave the WAL.
	firstWALWait   = 250 * time.Millisecond
	longestWALWait = 4 * time.Second
)

// writeAheadLog keeps the WAL from growing without bound. Only the holder of the writer's session
// may use it.
//
// SQLite reuses the WAL only at a moment when no read is using it, which never comes while reads
// overlap beside a writer. So past a limit, writes pause until the reads under way have ended;
// later reads go to the database itself. If a read outlasts the pause, the limit and the next pause
// are doubled.
type writeAheadLog struct {
	reports stores.Background

	synced bool   // syncOnce has succeeded
	path   string // empty until then, and for a database in memory

	limit        int64         // the size above which writes pause
	wait         time.Duration // the longest pause
	waitingSince time.Time     // zero unless writes are paused

	// hasLongSnapshot reports whether the store has a snapshot for which a pause would be in vain.
	hasLongSnapshot func() bool
}

// syncOnce makes sure that the existing WAL is on disk before the store's first commit. The caller
// must hold the write lock. SQLite recovers a commit whose sync failed like any other, and if that
// one is later lost, so is every commit after it in the WAL.
func (w *writeAheadLog) syncOnce(s *session) error {
	if w.synced {
		return nil
	}
	path, err := s.walPath()
	if err != nil {
		return err
	}
	if path != "" {
		err := resync.File(path, math.MaxInt64) // SQLite has no locks on this file
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	w.path = path
	w.synced = true
	return nil
}

// walPath returns the path of the WAL, or "" for a database in memory.
func (s *session) walPath() (string, error) {
	var database string
	err := s.queryRow("SELECT file FROM pragma_database_list WHERE name = 'main'", nil, &database)
	if err != nil || database == "" {
		return "", err
	}
	return database + "-wal", nil
}

// size returns the WAL's size in bytes. It is 0 if the file is missing, and before syncOnce.
func (w *writeAheadLog) size() int64 {
	info, err := os.Stat(w.path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// truncateIfLarge runs before each write, and empties a WAL that is over the limit. It fails only
// if the session's context ends, and the next call then continues the same pause.
func (w *writeAheadLog) truncateIfLarge(s *session) error {
	size := w.size()
	if size <= walLimit {
		w.reset()
	}
	if size <= w.limit {
		return nil
	}
	if w.hasLongSnapshot() {
		w.waitingSince = time.Time{}
		return nil
	}
	if w.waitingSince.IsZero() {
		w.waitingSince = time.Now()
	}
	err := retryWhileBusy(s.ctx, func() error {
		err := s.truncateWAL()
		if errors.Is(err, errLocked) && time.Since(w.waitingSince) > w.wait {
			return errLongRead
		}
		return err
	})
	if err == nil {
		w.reset()
		return nil
	}
	if s.ctx.Err() != nil {
		return s.ctx.Err()
	}
	w.reports.Fail("wal", "SQLite's WAL cannot be emptied, and grows", fmt.Errorf("%s has %d bytes: %w", w.path, size, err))
	w.limit = 2 * size
	w.wait = min(2*w.wait, longestWALWait)
	w.waitingSince = time.Time{}
	return nil
}

var errLongRead = errors.New("another connection has a long transaction")

func (w *writeAheadLog) reset() {
	w.limit = walLimit
	w.wait = firstWALWait
	w.waitingSince = time.Time{}
}

// shrinkWAL gives back, until ctx ends, the disk that the WAL took during a long
// read or a large commit. It does not wait for reads.
func (e *engine) shrinkWAL(ctx context.Context) {
	for tick := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if !e.walMayBeLarge.Load() || e.wal.hasLongSnapshot() {
			continue
		}
		err := e.writer.withSession(ctx, func(s *session) error {
			if e.wal.size() > walLimit {
				return s.truncateWAL()
			}
			e.walMayBeLarge.Store(false)
			return nil
		})
		if ctx.Err() == nil && !errors.Is(err, errLocked) { // the next round may find it free
			e.wal.reports.Fail("wal", "SQLite's WAL could not be emptied", err)
		}
	}
}

// truncateWAL moves the WAL into the database and truncates it. It returns errLocked
// if another connection is in the way.
func (s *session) truncateWAL() error {
	var busy bool
	var frames, moved int
	if err := s.queryRow("PRAGMA wal_checkpoint(TRUNCATE)", nil, &busy, &frames, &moved); err != nil {
		return err
	}
	if busy {
		return errLocked
	}
	return nil
}

// ReportTo implements [stores.Reporter].
func (e *engine) ReportTo(receive func(stores.Activity)) { e.wal.reports.ReportTo(receive) }

// ReportTo implements [stores.Reporter].
func (c checkedStore) ReportTo(receive func(stores.Activity)) { stores.ReportTo(c.Store, receive) }
