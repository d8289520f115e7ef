package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"time"

	codes "modernc.org/sqlite/lib"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/sqlstore"
	"github.com/kvmap/kvmap/stores/kit/check"
	"github.com/kvmap/kvmap/stores/kit/logs"
)

// groupLockTimeout is how long a group of commits waits for the write lock. Their callers cannot
// give up meanwhile, so after it each checks its context and queues again.
const groupLockTimeout = 50 * time.Millisecond

func (e *engine) Commit(ctx context.Context, b *stores.Batch) error {
	if len(b.Writes) == 0 {
		return e.read(ctx, len(b.Checks), func(v *view) error { return check.All(v, b.Checks) })
	}
	defer e.followers.WakeAppended(b.Appends)
	return retryWhileBusy(ctx, func() error { return e.queue.Commit(ctx, b, b.Size()) })
}

// applyGroup commits batches in one transaction. It sets refused[i] for a batch that it leaves
// out, and returns an error if the whole group failed.
func (e *engine) applyGroup(batches []*stores.Batch, refused []error) error {
	ctx, cancel := context.WithTimeout(context.Background(), groupLockTimeout)
	defer cancel()
	err := e.update(ctx, func(v *view) error {
		for i, b := range batches {
			refused[i] = check.All(v, b.Checks)
			if errors.Is(refused[i], stores.ErrConflict) {
				continue
			}
			if refused[i] != nil {
				return refused[i] // SQLite may have rolled back, and would commit later writes one by one
			}
			if err := v.apply(b); err != nil {
				return err
			}
		}
		return nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		for i := range refused {
			refused[i] = errLocked
		}
		return nil
	}
	return err
}

// update runs fn in a write transaction, and commits it. The context ends only the wait for the
// write lock.
func (e *engine) update(ctx context.Context, fn func(*view) error) error {
	return e.writer.withSession(ctx, func(s *session) error {
		if err := e.wal.truncateIfLarge(s); err != nil {
			return err
		}
		e.walMayBeLarge.Store(true)
		committed := false
		defer func() {
			if !committed {
				s.rollBack()
			}
		}()
		if _, err := s.exec("BEGIN IMMEDIATE"); err != nil {
			return err
		}
		s.ctx = context.Background()
		if err := e.wal.syncOnce(s); err != nil {
			return err
		}
		if err := fn(e.view(s)); err != nil {
			return err
		}
		_, err := s.exec("COMMIT")
		if primaryCode(err) == codes.SQLITE_FULL { // the commit was not written
			return err
		}
		if err != nil {
			return stores.Errorf(stores.ErrUnknownOutcome, "%v: %w", stores.ErrUnknownOutcome, err)
		}
		committed = true
		return nil
	})
}

// apply makes a batch's writes and appends.
func (v *view) apply(b *stores.Batch) error {
	appended, err := logs.Writes(v, b.Appends)
	if err != nil {
		return err
	}
	for _, writes := range [][]stores.Write{b.Writes, appended} {
		for i := range writes {
			if err := v.write(&writes[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// write applies one write. A put creates its space's table if that is missing.
func (v *view) write(w *stores.Write) error {
	table := v.table(w.Space)
	if w.Delete {
		_, err := v.exec("DELETE FROM "+table+" WHERE key = ?", w.Key)
		return ignoreMissingTable(err)
	}
	put := "INSERT INTO " + table + " (key, expires, value) VALUES (?, ?, ?)" +
		" ON CONFLICT (key) DO UPDATE SET expires = excluded.expires, value = excluded.value"
	_, err := v.exec(put, w.Key, w.Expires, sqlstore.NotNull(w.Value))
	if !isMissingTable(err) {
		return err
	}
	if err := v.createTable(w.Space); err != nil {
		return err
	}
	_, err = v.exec(put, w.Key, w.Expires, sqlstore.NotNull(w.Value))
	return err
}

// createTable creates a space's table and its index of expiries. The table keeps its rowid:
// without one, a lookup would read the whole value of each large row that it passes. The value
// is the last column, so that the others can be read without it.
func (v *view) createTable(space string) error {
	table := v.table(space)
	_, err := v.exec("CREATE TABLE " + table + " (key BLOB NOT NULL PRIMARY KEY, expires INTEGER NOT NULL, value BLOB NOT NULL)")
	if err != nil {
		return err
	}
	_, err = v.exec("CREATE INDEX " + v.index(space) + " ON " + table + " (expires) WHERE expires <> 0")
	return err
}

func (e *engine) DropSpace(ctx context.Context, space string) error {
	defer e.followers.Wake(space)
	return e.update(ctx, func(v *view) error {
		_, err := v.exec("DROP TABLE IF EXISTS " + v.table(space))
		return err
	})
}

// Sweep deletes up to limit expired rows. It looks for one before it takes the write lock, since
// usually there is none.
func (e *engine) Sweep(ctx context.Context, space string, limit int) (int, error) {
	expired := "SELECT rowid FROM " + e.table(space) + " WHERE expires <> 0 AND expires <= ? LIMIT ?"
	var first sql.NullInt64
	err := e.read(ctx, 1, func(v *view) error { return v.queryRow(expired, []any{v.now, 1}, &first) })
	if err != nil || !first.Valid {
		return 0, err
	}
	var deleted int64
	err = e.update(ctx, func(v *view) (err error) {
		deleted, err = v.exec("DELETE FROM "+v.table(space)+" WHERE rowid IN ("+expired+")", v.now, limit)
		return err
	})
	return int(deleted), err
}
