package bolt

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/bolt/internal/wal"
	"github.com/kvmap/kvmap/stores/internal/embedded"
)

// engine is an [embedded.Engine] on a bbolt file with a write-ahead log in front of it.
//
// A commit becomes durable in one of two ways. Usually it is appended to the log, and a checkpoint
// moves it into the file later. Or it is flushed: all that the log has goes into the file, then the
// commit itself, and the log is removed. That is for a commit that comes alone, is very large or
// drops a space, and for any that the log cannot take.
type engine struct {
	file         *file
	checkpointer *checkpointer
	logPath      string
	readOnly     bool
	// unlogged says that the file is a draft, whose commits wait for a checkpoint only in memory.
	unlogged bool

	writing sync.Mutex // held during Update, and guards the fields below
	closed  bool
	// logged is the position after the last commit in the log that the file needs, if it needs one.
	logged wal.Position
	// log is that log, if it can take more commits.
	log        commitLog
	lastCommit time.Time
	burst      int // counts the commits since the last pause or flush of a log
	// noLogUntil holds off another try after a log has failed.
	noLogUntil time.Time
	idleTimer  *time.Timer
}

// maxLogged is the size of the largest commit that is logged. It would fill a table by itself.
const maxLogged = 16 << 20

// Start implements [embedded.Starter]. It flushes the log that a crash has left. If that fails,
// as on a full disk, the store can still be read, and each write tries again.
func (e *engine) Start(publisher embedded.Publisher) {
	e.writing.Lock()
	defer e.writing.Unlock()
	e.file.publisher = publisher
	if e.readOnly || e.flush(nil) == nil {
		return
	}
	e.flushWhenIdle()
}

func (e *engine) Update(fn func(embedded.Txn) error) error {
	e.writing.Lock()
	defer e.writing.Unlock()
	if err := e.file.failed(); err != nil {
		return err
	}
	t, fileSize, err := e.stage(fn)
	if err != nil || t.isEmpty() {
		return err
	}
	defer func() { e.lastCommit = time.Now() }()
	if !e.prepareLog(t) {
		return e.flush(t)
	}
	if err := e.log.Append(t.batches); err != nil {
		return e.flushAfterLogFailure(t, err)
	}
	e.logged = e.log.Last()
	e.checkpointer.setActive(t.active)
	if e.activeSize() >= e.fullSize(fileSize) || t.active.Skipped() > limits.MaxSkipped {
		e.startCheckpoint()
	}
	return nil
}

// fullSize returns the size of the active table at which a checkpoint starts. A draft is filled
// and closed at once, so whatever its checkpoints put off, Close would wait for.
func (e *engine) fullSize(fileSize int64) int {
	if e.unlogged {
		return limits.MinTable
	}
	return min(max(int(min(fileSize/2, 1<<30)), limits.MinTable), limits.MaxTable)
}

// stage runs fn, once there is room for its writes, and changes nothing.
func (e *engine) stage(fn func(embedded.Txn) error) (t *txn, fileSize int64, err error) {
	e.waitForRoom()
	s, err := e.snapshot()
	if err != nil {
		return nil, 0, err
	}
	defer s.Release()
	t = &txn{checker: e.file.writeChecker}
	t.tables = s.tables
	t.file = cursor{tx: s.tx, countCheckers: e.file.countCheckers}
	err = recoverDamage(func() error {
		fileSize = s.tx.Size()
		return fn(t)
	})
	return t, fileSize, err
}

// activeSize returns the bytes that the active table takes, in the log and at most in memory.
func (e *engine) activeSize() int {
	if e.log == nil {
		return 0
	}
	return e.log.Size() + e.checkpointer.tables.Load().active.Overhead()
}

func (e *engine) waitForRoom() {
	size := e.activeSize()
	if e.checkpointer.throttle(size) == nil && size >= limits.MaxTable {
		e.startCheckpoint()
	}
}

// startCheckpoint does nothing while one is running.
func (e *engine) startCheckpoint() {
	if e.checkpointer.freeze(e.logged) && e.log != nil {
		e.log.Rotate()
	}
	e.checkpointer.start()
}

// flush puts all that is logged in the file, and then t, which may be nil. The file then needs no log.
func (e *engine) flush(t *txn) error {
	if t == nil && !e.needsLog() {
		return nil
	}
	for !e.checkpointer.tables.Load().isEmpty() {
		e.startCheckpoint()
		if err := e.checkpointer.wait(); err != nil {
			return err
		}
	}
	if err := e.file.failed(); err != nil {
		return err
	}
	err := e.file.update(func(w *fileWriter) error {
		if t != nil {
			if err := t.writeTo(w); err != nil {
				return err
			}
		}
		if !e.needsLog() {
			return nil
		}
		return putMarker(w.tx, marker{Position: e.logged})
	})
	if err != nil && t != nil && e.file.failed() != nil {
		return unknownOutcome(err)
	}
	if err != nil {
		return err
	}
	e.removeLog()
	return nil
}

// flushAfterLogFailure commits t, which the log has failed to take. If that works, it no
// longer matters whether t is in the log.
func (e *engine) flushAfterLogFailure(t *txn, logErr error) error {
	e.stopLogging(logErr)
	err := e.flush(t)
	if err != nil && errors.Is(logErr, wal.ErrUnsynced) {
		return unknownOutcome(errors.Join(logErr, err))
	}
	return err
}

func unknownOutcome(cause error) error {
	return stores.Errorf(stores.ErrUnknownOutcome, "%v: %w", stores.ErrUnknownOutcome, cause)
}

func (e *engine) Close() error {
	e.writing.Lock()
	defer e.writing.Unlock()
	e.closed = true
	if e.readOnly {
		return e.file.close()
	}
	if e.idleTimer != nil {
		e.idleTimer.Stop()
	}
	err := e.flush(nil)
	if err != nil {
		e.closeLog()
		err = fmt.Errorf("no commit is lost, but the latest may be only in %s, so keep that with the bbolt file: %w", e.logPath, err)
	}
	return errors.Join(err, e.file.close())
}

// stopLogging has commits flushed for a while.
func (e *engine) stopLogging(cause error) {
	const retryAfter = time.Minute
	if e.noLogUntil.IsZero() {
		e.checkpointer.reports.Fail("wal", "commits are slower, since they cannot go through a log", fmt.Errorf("%s: %w", e.logPath, cause))
	}
	e.noLogUntil = time.Now().Add(retryAfter)
	e.closeLog()
}
