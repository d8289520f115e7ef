package cache

import (
	"context"
	"errors"
	"time"

	"github.com/kvmap/kvmap/stores"
)

// unknownOutcomeWindow is how long a write with an unknown outcome may still be applied,
// as far as the cache assumes. What is read meanwhile could be overwritten unseen, so it is not cached.
const unknownOutcomeWindow = time.Minute

// Commit drops the keys that b writes from the cache, whatever the outcome. If it
// fails, it drops those that b checks too, as another process may have changed
// them. After [stores.ErrUnknownOutcome], written keys stay out for a minute.
func (s *Store) Commit(ctx context.Context, b *stores.Batch) error {
	counts, err := s.calls.enter(ctx)
	if err != nil {
		return err
	}
	defer s.calls.leave(counts)

	counters := make([]*writeCounter, 0, 8)
	for i := range b.Writes {
		counters = append(counters, s.beginWrite(b.Writes[i].Space, b.Writes[i].Key))
	}
	err = s.writeAndEnd(counters, func() error { return s.store.Commit(ctx, b) })
	if err != nil {
		for i := range b.Checks {
			s.beginWrite(b.Checks[i].Space, b.Checks[i].Key).end()
		}
	}
	return err
}

// DropSpace drops the space's entries from the cache, whatever the outcome.
func (s *Store) DropSpace(ctx context.Context, space string) error {
	counts, err := s.calls.enter(ctx)
	if err != nil {
		return err
	}
	defer s.calls.leave(counts)

	counter := s.spaceCounter(space)
	counter.begin()
	return s.writeAndEnd([]*writeCounter{counter}, func() error { return s.store.DropSpace(ctx, space) })
}

// Forget drops a space's entries from the cache, and keeps out those that are being read.
// It is for a caller that learns that another process has replaced them.
func (s *Store) Forget(space string) {
	counter := s.spaceCounter(space)
	counter.begin()
	counter.end()
}

// beginWrite evicts a key, and keeps it out of the cache until the caller ends the write on
// the counter that it returns.
func (s *Store) beginWrite(space string, key []byte) *writeCounter {
	hash := s.hash(space, key)
	counter := s.keyCounter(hash)
	counter.begin()
	if s.holds(hash) { // Del queues work even for a key that was never cached
		s.items.Del(hash)
	}
	return counter
}

// writeAndEnd runs write, and then ends it on the counters where it was begun, even if it panics.
func (s *Store) writeAndEnd(counters []*writeCounter, write func() error) (err error) {
	defer func() {
		unknown := errors.Is(err, stores.ErrUnknownOutcome)
		for _, counter := range counters {
			if unknown {
				counter.markUnknown(s.uptime() + unknownOutcomeWindow)
			}
			counter.end()
		}
	}()
	return write()
}
