package bolt

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/bolt/internal/memtable"
	"github.com/kvmap/kvmap/stores/bolt/internal/wal"
)

// This file has the life of the log: how it starts, how it ends, and what Open does with one that a crash left.

const (
	// logSuffix and the file's path make that of its log.
	logSuffix = "-kvmap-log"
	// idleAfter is the pause in commits after which the log is flushed.
	idleAfter = time.Second
	// minBurst is how many commits with no such pause come before a log is started. Starting and
	// ending one costs about as much as they do, so a command that commits once is no slower for it.
	minBurst = 4
)

// commitLog is a [wal.Log], or for a draft a [wal.Discard].
type commitLog interface {
	Append(parts [][]byte) error
	Last() wal.Position
	Size() int
	Rotate()
	Close() error
}

// CheckNoLog returns [stores.ErrInvalid] if the log of an earlier store lies beside path.
// A file that is put there, such as a backup, would not open.
func CheckNoLog(path string) error {
	if id, _ := wal.Holder(path + logSuffix); id == 0 { // Open reports a log that cannot be read
		return nil
	}
	return stores.Errorf(stores.ErrInvalid, "%s is the log of an earlier bbolt file, and a new one would not open beside it: "+
		"move it to where that file went, remove it, or give another name", path+logSuffix)
}

// logPathOf follows links, so that every name of the file leads to the same log.
func logPathOf(path string) (string, error) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	return filepath.Abs(target + logSuffix)
}

func (e *engine) needsLog() bool { return e.logged.Log != 0 }

// prepareLog reports whether the log should take t, and starts one if it is time.
func (e *engine) prepareLog(t *txn) bool {
	if t.size > maxLogged || len(t.dropped) > 0 || e.checkpointer.hasFailed() {
		return false
	}
	if e.needsLog() {
		return e.log != nil
	}
	if time.Since(e.lastCommit) > idleAfter {
		e.burst = 0
	}
	e.burst++
	if e.burst <= minBurst && !e.unlogged || time.Now().Before(e.noLogUntil) {
		return false
	}
	if err := e.startLog(); err != nil {
		e.stopLogging(err)
		return false
	}
	return true
}

// startLog has an empty log on the disk before the file says that it needs one.
func (e *engine) startLog() error {
	log, err := e.createLog()
	if err != nil {
		return err
	}
	e.log = log
	// From here on a flush removes the log, whether or not the marker reaches the file.
	e.logged = e.log.Last()
	e.flushWhenIdle()
	return e.file.update(func(w *fileWriter) error {
		return putMarker(w.tx, marker{needsLog: true, Position: e.logged})
	})
}

func (e *engine) createLog() (commitLog, error) {
	if e.unlogged {
		return wal.NewDiscard(), nil
	}
	info, err := e.statInPlace()
	if err != nil {
		return nil, err
	}
	return wal.Create(e.logPath, info)
}

// statInPlace fails if the file has been moved or replaced, since the log's path may then be another store's.
func (e *engine) statInPlace() (fs.FileInfo, error) {
	opened, err := e.file.pages.Handle.Stat()
	if err != nil {
		return nil, err
	}
	named, err := os.Stat(strings.TrimSuffix(e.logPath, logSuffix))
	if err != nil {
		return nil, err
	}
	if !os.SameFile(opened, named) {
		return nil, errors.New("the store's file was replaced while it was open")
	}
	return opened, nil
}

func (e *engine) closeLog() {
	if e.log != nil {
		_ = e.log.Close() // all that counts has been synced
		e.log = nil
	}
}

// removeLog follows the commit that says that the file needs no log.
func (e *engine) removeLog() {
	if !e.needsLog() {
		return
	}
	e.closeLog()
	e.logged = wal.Position{}
	e.burst = 0
	if _, err := e.statInPlace(); err != nil {
		return
	}
	_ = os.Remove(e.logPath) // the next log replaces one that stays, and Open knows it by its ID
}

// flushWhenIdle starts the timer that keeps trying to flush the log.
func (e *engine) flushWhenIdle() {
	if e.idleTimer != nil {
		e.idleTimer.Reset(idleAfter)
		return
	}
	e.idleTimer = time.AfterFunc(idleAfter, func() {
		e.writing.Lock()
		defer e.writing.Unlock()
		if e.closed || !e.needsLog() || e.file.failed() != nil {
			return
		}
		e.idleTimer.Reset(e.flushIfIdle())
	})
}

// flushIfIdle takes the next step towards a flush, and returns when to call it again. The
// checkpoints run in the background, so a commit that arrives meanwhile does not wait for them.
func (e *engine) flushIfIdle() time.Duration {
	const poll = 10 * time.Millisecond
	if wait := idleAfter - time.Since(e.lastCommit); wait > 0 {
		return wait
	}
	if e.checkpointer.tables.Load().isEmpty() {
		_ = e.flush(nil) // this is tried again, and Close reports it
		return idleAfter
	}
	e.startCheckpoint()
	if e.checkpointer.hasFailed() {
		return idleAfter
	}
	return poll
}

// recoverLog reads the log that the file needs into the active table, or deals with one that it does not.
// isNew says that Open has just made the file.
func (e *engine) recoverLog(isNew bool) error {
	var m marker
	err := recoverDamage(func() error {
		return e.file.db.View(func(tx *bbolt.Tx) (err error) {
			m, err = readMarker(tx)
			return err
		})
	})
	if err != nil {
		return err
	}
	if !m.needsLog {
		return e.clearStrayLog(m.Log, isNew)
	}

	var table *memtable.Table
	e.logged, err = wal.Replay(e.logPath, m.Position, !e.readOnly, func(batch []byte) error {
		table = table.With(batch)
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = wal.Damage("is missing")
	}
	if err == nil && e.logged.Sequence < m.partlyTo {
		err = wal.ErrTooShort
	}
	if damage, ok := errors.AsType[wal.Damage](err); ok {
		return stores.Errorf(stores.ErrCorrupt, "the store was in use when this file was left or copied, so its latest commits "+
			"are in its log, and %s %v: put the right log there, or restore the store from a backup", e.logPath, damage)
	}
	if err != nil {
		return err
	}
	e.checkpointer.setActive(table)
	return nil
}

// clearStrayLog is for a file that needs no log. lastLog is the last one that it had.
func (e *engine) clearStrayLog(lastLog wal.ID, isNew bool) error {
	id, err := wal.Holder(e.logPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	hasOtherCommits := id != 0 && id != lastLog
	if hasOtherCommits && !isNew {
		return stores.Errorf(stores.ErrCorrupt, "the log %s has commits of another file, or of a later state of this one: "+
			"put the file that it belongs to back, or remove the log if you mean to use this file as it is", e.logPath)
	}
	if e.readOnly {
		return nil
	}
	if !hasOtherCommits {
		_ = os.Remove(e.logPath) // as in removeLog
		return nil
	}
	// Its file was deleted to start afresh, or was moved and cannot be opened without it.
	kept := e.logPath + ".old"
	slog.Warn("kvmap: the log of an earlier store at this path is renamed. Delete it, unless you have moved that store's file", "path", kept)
	return os.Rename(e.logPath, kept)
}
