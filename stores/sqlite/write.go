package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/sqlstore"
	"github.com/kvmap/kvmap/stores/kit/check"
	codes "modernc.org/sqlite/lib"
)

// turnTimeout is how long a group of commits waits for the write lock. Its members
// cannot leave meanwhile, so they then look at their contexts and queue again.
const turnTimeout = 50 * time.Millisecond

func (e *engine) Commit(ctx context.Context, b *stores.Batch) error {
	if len(b.Writes) == 0 {
		return e.read(ctx, len(b.Checks), func(v *view) error { return check.All(v, b.Checks) })
	}
	return whileBusy(ctx, func() error { return e.queue.Commit(ctx, b, b.Size()) })
}

func (e *engine) applyGroup(batches []*stores.Batch, refused []error) error {
	turn, cancel := context.WithTimeout(context.Background(), turnTimeout)
	defer cancel()
	err := e.update(turn, func(v *view) error {
		for i, b := range batches {
			refused[i] = check.All(v, b.Checks)
			if refused[i] != nil && !errors.Is(refused[i], stores.ErrConflict) {
				return refused[i] // SQLite may have rolled back, and would commit later writes one by one
			}
			for j := 0; j < len(b.Writes) && refused[i] == nil; j++ {
				if err := v.write(&b.Writes[j]); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		for i := range refused {
			refused[i] = errNoTurn
		}
		return nil
	}
	return err
}

// update commits what fn writes. The context ends only the wait for the write lock.
func (e *engine) update(ctx context.Context, fn func(*view) error) error {
	return e.writer.with(ctx, func(s *session) error {
		if err := e.wal.makeRoom(s); err != nil {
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
		if err := e.wal.secure(s); err != nil {
			return err
		}
		if err := fn(e.view(s)); err != nil {
			return err
		}
		_, err := s.exec("COMMIT")
		committed = err == nil
		if committed || code(err) == codes.SQLITE_FULL {
			return err
		}
		return errs.New(stores.ErrUnknownOutcome, "%v: %w", stores.ErrUnknownOutcome, err)
	})
}

func (v *view) write(w *stores.Write) error {
	table := v.table(w.Space)
	if w.Delete {
		_, err := v.exec("DELETE FROM "+table+" WHERE key = ?", w.Key)
		return ignoreMissingTable(err)
	}
	put := "INSERT INTO " + table + " (key, expires, value) VALUES (?, ?, ?)" +
		" ON CONFLICT (key) DO UPDATE SET expires = excluded.expires, value = excluded.value"
	_, err := v.exec(put, w.Key, w.Expires, sqlstore.NotNull(w.Value))
	if missingTable(err) {
		err = v.create(w.Space)
		if err == nil {
			_, err = v.exec(put, w.Key, w.Expires, sqlstore.NotNull(w.Value))
		}
	}
	return err
}

// create keeps the rowid. Without one, a lookup would read the whole value of
// each large row that it passes. The value comes last for a like reason.
func (v *view) create(space string) error {
	table := v.table(space)
	_, err := v.exec("CREATE TABLE " + table + " (key BLOB NOT NULL PRIMARY KEY, expires INTEGER NOT NULL, value BLOB NOT NULL)")
	if err == nil {
		_, err = v.exec("CREATE INDEX " + v.index(space) + " ON " + table + " (expires) WHERE expires <> 0")
	}
	return err
}

func (e *engine) DropSpace(ctx context.Context, space string) error {
	return e.update(ctx, func(v *view) error {
		_, err := v.exec("DROP TABLE IF EXISTS " + v.table(space))
		return err
	})
}

// Sweep looks before it takes the write lock, since there is usually nothing to do.
func (e *engine) Sweep(ctx context.Context, space string, limit int) (int, error) {
	expired := "SELECT rowid FROM " + e.table(space) + " WHERE expires <> 0 AND expires <= ? LIMIT ?"
	var first sql.NullInt64
	err := e.read(ctx, 1, func(v *view) error { return v.row(expired, []any{v.now, 1}, &first) })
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
