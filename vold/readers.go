package vold

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// readers bounds the requests that read records at once. Each reserves the most that
// the store can hand it, since it has that in memory before it can count it. Long
// reads cannot reserve everything, so they do not hold up short ones.
type readers struct{ memory, searches, listings *semaphore.Weighted }

func newReaders() readers {
	return readers{
		memory:   semaphore.NewWeighted(maxReaders * readerMemory),
		searches: semaphore.NewWeighted(maxSearches),
		listings: semaphore.NewWeighted(maxListings),
	}
}

// holding runs read while it holds n of a semaphore.
func holding(ctx context.Context, s *semaphore.Weighted, n int, read func(context.Context) error) error {
	if err := s.Acquire(ctx, int64(n)); err != nil {
		return err
	}
	defer s.Release(int64(n))
	return read(ctx)
}

// get runs a read of up to oneGet keys.
func (r readers) get(ctx context.Context, keys int, read func(context.Context) error) error {
	return holding(ctx, r.memory, keys*recordMemory, read)
}

// scan runs a read that scans up to limit records at a time.
func (r readers) scan(ctx context.Context, limit int, read func(context.Context) error) error {
	return holding(ctx, r.memory, min(limit*maxRecord+pageMemory, readerMemory), read)
}

// busy reports whether a read of a whole scan would have to wait.
func (r readers) busy() bool {
	if !r.memory.TryAcquire(readerMemory) {
		return true
	}
	r.memory.Release(readerMemory)
	return false
}

// search runs a read that may take several scans.
func (r readers) search(ctx context.Context, read func(context.Context) error) error {
	return holding(ctx, r.searches, 1, func(ctx context.Context) error { return r.scan(ctx, oneScan, read) })
}

// listing runs a search with a prefix.
func (r readers) listing(ctx context.Context, read func(context.Context) error) error {
	return holding(ctx, r.listings, 1, func(ctx context.Context) error { return r.search(ctx, read) })
}
