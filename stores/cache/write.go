package cache

import (
	"context"
	"errors"
	"time"

	"github.com/kvmap/kvmap/stores"
)

// doubtTime is how long a write with an unknown outcome is taken to be on its
// way still. What is read meanwhile could be overwritten unseen, so it is not kept.
const doubtTime = time.Minute

// Commit drops the keys that b writes from the cache, whatever the outcome. If it
// fails, it drops those that b checks too, as another process may have changed
// them. After [stores.ErrUnknownOutcome], written keys stay out for a minute.
func (s *Store) Commit(ctx context.Context, b *stores.Batch) error {
	lane, err := s.calls.enter(ctx)
	if err != nil {
		return err
	}
	defer s.calls.leave(lane)

	fences := make([]*fence, 0, 8)
	for i := range b.Writes {
		fences = append(fences, s.shutOut(b.Writes[i].Space, b.Writes[i].Key))
	}
	if err = s.writeBehind(fences, func() error { return s.store.Commit(ctx, b) }); err != nil {
		for i := range b.Checks {
			s.shutOut(b.Checks[i].Space, b.Checks[i].Key).end()
		}
	}
	return err
}

// DropSpace drops the space's entries from the cache, whatever the outcome.
func (s *Store) DropSpace(ctx context.Context, space string) error {
	lane, err := s.calls.enter(ctx)
	if err != nil {
		return err
	}
	defer s.calls.leave(lane)

	f := s.spaceFence(space)
	f.begin()
	return s.writeBehind([]*fence{f}, func() error { return s.store.DropSpace(ctx, space) })
}

// Forget drops a space's entries from the cache, and discards the fills under way.
// It is for a caller that learns that another process has replaced them.
func (s *Store) Forget(space string) {
	f := s.spaceFence(space)
	f.begin()
	f.end()
}

// shutOut removes a key, and keeps it out until the end of the fence it returns.
func (s *Store) shutOut(space string, key []byte) *fence {
	hash := s.hash(space, key)
	f := s.keyFence(hash)
	f.begin()
	if s.holds(hash) { // Del queues work even for a key that was never cached
		s.items.Del(hash)
	}
	return f
}

// writeBehind runs write, and ends the fences that were begun for it.
func (s *Store) writeBehind(fences []*fence, write func() error) (err error) {
	defer func() {
		unknown := errors.Is(err, stores.ErrUnknownOutcome)
		for _, f := range fences {
			if unknown {
				f.doubt(s.uptime() + doubtTime)
			}
			f.end()
		}
	}()
	return write()
}
