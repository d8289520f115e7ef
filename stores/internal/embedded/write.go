package embedded

import (
	"cmp"
	"context"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/check"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

// commit is a batch on its way to the engine.
type commit struct {
	checks []stores.Check
	writes []*stores.Write // sorted
	// checked says that the checks held after the transaction checkedAt.
	checked   bool
	checkedAt uint64
}

// Commit applies all of the batch if its checks hold, and otherwise none.
func (s *Store) Commit(ctx context.Context, b *stores.Batch) error {
	if err := s.Capabilities().Admit(b); err != nil {
		return err
	}
	if len(b.Writes) == 0 {
		return s.read(ctx, func(r *reader) error { return check.All(&r.view, b.Checks) })
	}
	return Writing(ctx, s, func() error {
		c := &commit{checks: b.Checks, writes: sorted(b.Writes)}
		defer s.history.committing.Add(-1)
		if err := s.precheck(ctx, c, s.history.committing.Add(1) > 1); err != nil {
			return err
		}
		return s.queue.Commit(ctx, c, b.Size())
	})
}

// DropSpace removes a space's entries, all at once.
func (s *Store) DropSpace(ctx context.Context, space string) error {
	return Writing(ctx, s, func() error {
		if hidden(space) {
			return nil
		}
		s.writer.Lock()
		defer s.writer.Unlock()
		return s.drop(space)
	})
}

// drop is for the holder of s.writer.
func (s *Store) drop(space string) error {
	s.history.forget()
	return s.update(func(txn Txn) error { return txn.Drop(space, expiry.IndexSpace(space)) })
}

// Writing runs fn if the store takes writes, as a call that Close waits for.
func Writing(ctx context.Context, s *Store, fn func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.open.RLock()
	defer s.open.RUnlock()
	switch {
	case s.closed:
		return errClosed
	case s.config.ReadOnly:
		return errReadOnly
	}
	return fn()
}

// update is for the holder of s.writer. After an unknown outcome, reads stay on
// the last state that is known to be durable.
func (s *Store) update(fn func(Txn) error) error {
	err := s.engine.Update(fn, s.current.withdraw)
	if err == nil {
		s.current.publish()
		s.history.published.Add(1)
	}
	return err
}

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
			s.history.note(c.writes)
			if err := txn.Apply(writes); err != nil {
				return err
			}
		}
		return nil
	})
	if !s.config.Background {
		for s.sweep() {
		}
	}
	return err
}

// prepare does all the reading for a commit, and returns what to write.
func (s *Store) prepare(v *view, c *commit) (writes []*stores.Write, err error) {
	if !s.history.vouches(c) {
		err = check.All(v, c.checks)
	}
	if err == nil {
		writes = s.withIndexWrites(v, c.writes)
	}
	return writes, cmp.Or(v.cursor.Done(), err)
}
