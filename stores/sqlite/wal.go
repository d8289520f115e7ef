package sqlite

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"time"

	"github.com/kvmap/kvmap/stores/internal/resync"
)

const (
	// walLimit is four times the size at which SQLite tries a checkpoint by itself.
	walLimit = 16 << 20
	// firstWALWait and longestWALWait bound how long writes wait for reads to leave the WAL.
	firstWALWait   = 250 * time.Millisecond
	longestWALWait = 4 * time.Second
)

// writeAheadLog looks after the WAL. It belongs to whoever has the writer's session.
//
// SQLite reuses the WAL only at a moment when no read is in it, which never comes
// while reads overlap beside a writer. So past a limit, writes pause until the reads
// under way have ended; later reads go to the database itself. If a read outlasts
// the pause, the limit and the next pause are doubled.
type writeAheadLog struct {
	secured bool
	path    string // empty until secured, and for a database in memory

	limit        int64
	wait         time.Duration
	waitingSince time.Time // zero unless writes are paused
}

// secure is for the holder of the write lock. SQLite recovers a commit whose sync
// failed as it does any other, and each later one in the WAL is valid only with that one.
func (w *writeAheadLog) secure(s *session) error {
	if w.secured {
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
	w.secured = true
	return nil
}

// walPath is empty for a database in memory.
func (s *session) walPath() (string, error) {
	var database string
	err := s.row("SELECT file FROM pragma_database_list WHERE name = 'main'", nil, &database)
	if err != nil || database == "" {
		return "", err
	}
	return database + "-wal", nil
}

// size is 0 for a WAL that is missing or not yet secured.
func (w *writeAheadLog) size() int64 {
	info, err := os.Stat(w.path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// makeRoom comes before a write. It fails only if the session's context ends, and
// the next call then goes on with the same pause.
func (w *writeAheadLog) makeRoom(s *session) error {
	size := w.size()
	if size <= walLimit {
		w.reset()
	}
	if size <= w.limit {
		return nil
	}
	if w.waitingSince.IsZero() {
		w.waitingSince = time.Now()
	}
	err := whileBusy(s.ctx, func() error {
		err := s.emptyWAL()
		if errors.Is(err, errNoTurn) && time.Since(w.waitingSince) > w.wait {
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
	slog.Warn("kvmap: SQLite's WAL cannot be emptied, and grows", "path", w.path, "bytes", size, "error", err)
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
		if !e.walMayBeLarge.Load() {
			continue
		}
		_ = e.writer.with(ctx, func(s *session) error { // a write that meets the same error logs it
			if e.wal.size() > walLimit {
				return s.emptyWAL()
			}
			e.walMayBeLarge.Store(false)
			return nil
		})
	}
}

// emptyWAL moves the WAL into the database and truncates it. It returns errNoTurn
// if another connection is in the way.
func (s *session) emptyWAL() error {
	var busy bool
	var frames, moved int
	if err := s.row("PRAGMA wal_checkpoint(TRUNCATE)", nil, &busy, &frames, &moved); err != nil {
		return err
	}
	if busy {
		return errNoTurn
	}
	return nil
}
