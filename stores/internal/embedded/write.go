package embedded

import (
	"cmp"
	"context"
	"slices"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/check"
	"github.com/kvmap/kvmap/stores/kit/logs"
)

// commit is a batch on its way to the engine.
type commit struct {
	checks  []stores.Check
	writes  []*stores.Write // sorted
	appends []stores.Append
	// checkedEarly says that the checks held after the transaction checkedAt.
	checkedEarly bool
	checkedAt    uint64
}

// Commit applies all of the batch if its checks hold, and otherwise none.
func (s *Store) Commit(ctx context.Context, b *stores.Batch) error {
	if err := s.Capabilities().Admit(b); err != nil {
		return err
	}
	if len(b.Writes) == 0 {
		return s.read(ctx, func(r *reader) error { return check.All(&r.view, b.Checks) })
	}
	return WithWriteAccess(ctx, s, func() error {
		c := &commit{checks: b.Checks, writes: sorted(b.Writes), appends: b.Appends}
		mustWait := s.committing.Add(1) > 1
		defer s.committing.Add(-1)
		if mustWait {
			if err := s.checkEarly(ctx, c); err != nil {
				return err
			}
		}
		return s.queue.Commit(ctx, c, b.Size())
	})
}

// DropSpace removes a space's entries, all at once.
func (s *Store) DropSpace(ctx context.Context, space string) error {
	return WithWriteAccess(ctx, s, func() error {
		if isReserved(space) {
			return nil
		}
		s.writer.Lock()
		defer s.writer.Unlock()
		defer s.followers.Wake(space)
		return s.drop(space)
	})
}

// drop removes a space and its expiry index. The caller holds s.writer.
func (s *Store) drop(space string) error {
	s.history.recordAllKeys()
	return s.update(func(txn Txn) error { return txn.Drop(space, indexSpace(space)) })
}

// WithWriteAccess runs fn if the store takes writes, as a call that Close waits for. It is not
// a method, because each driver's public type would inherit it.
func WithWriteAccess(ctx context.Context, s *Store, fn func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.writeCalls.RLock()
	defer s.writeCalls.RUnlock()
	if s.closed {
		return errClosed
	}
	if s.config.ReadOnly {
		return errReadOnly
	}
	return fn()
}

// update runs a transaction and publishes its result. After an unknown outcome, reads stay
// on the last state that is known to be durable. The caller holds s.writer.
func (s *Store) update(fn func(Txn) error) error {
	if err := s.engine.Update(fn); err != nil {
		return err
	}
	s.snapshots.Refresh()
	s.history.published.Add(1)
	return nil
}

// applyGroup is the [group.Apply] of the store's queue.
func (s *Store) applyGroup(commits []*commit, refused []error) error {
	s.writer.Lock()
	defer s.writer.Unlock()
	err := s.update(func(txn Txn) error {
		v := &view{cursor: txn}
		for i, c := range commits {
			var writes []*stores.Write
			writes, refused[i] = s.prepare(v, c)
			if refused[i] != nil {
				continue
			}
			if err := txn.Apply(writes); err != nil {
				return err
			}
		}
		return nil
	})
	for _, c := range commits {
		s.followers.WakeAppended(c.appends)
	}
	if !s.config.Background {
		s.sweepAll()
	}
	return err
}

// prepare does all the reading for a commit, and returns what to write. It notes those
// writes in the history.
func (s *Store) prepare(v *view, c *commit) ([]*stores.Write, error) {
	if !s.history.checksStillHold(c) {
		if err := v.checkAll(c.checks); err != nil {
			// A cursor that has failed finds nothing, so its error is the real cause.
			return nil, cmp.Or(v.cursor.Done(), err)
		}
	}
	appended, err := logs.Writes(v, c.appends)
	if err != nil {
		return nil, cmp.Or(v.cursor.Done(), err)
	}
	index := s.indexWrites(v, c.writes)
	if err := v.cursor.Done(); err != nil {
		return nil, err
	}

	writes := c.writes
	if len(appended) > 0 {
		writes = merged(writes, sorted(appended))
		index = s.indexAppended(index, appended)
	}
	s.history.record(writes)
	if len(index) == 0 {
		return writes, nil
	}
	return slices.Concat(sorted(index), writes), nil // the name of an index sorts before any other
}
