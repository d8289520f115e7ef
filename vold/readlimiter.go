package vold

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// readLimiter bounds the memory of the reads that are under way. A read has its
// records in memory before it can count them, so it first reserves the most that the
// store could return. Long reads have lower limits of their own, so that they cannot
// reserve everything and hold up short ones.
type readLimiter struct {
	memory      *semaphore.Weighted // in bytes
	multiScans  *semaphore.Weighted // in requests
	prefixScans *semaphore.Weighted // in requests
}

func newReadLimiter() readLimiter {
	return readLimiter{
		memory:      semaphore.NewWeighted(maxReaders * readerMemory),
		multiScans:  semaphore.NewWeighted(maxMultiScans),
		prefixScans: semaphore.NewWeighted(maxPrefixScans),
	}
}

// withSemaphore runs read while it holds n units of s.
func withSemaphore(ctx context.Context, s *semaphore.Weighted, n int, read func(context.Context) error) error {
	if err := s.Acquire(ctx, int64(n)); err != nil {
		return err
	}
	defer s.Release(int64(n))
	return read(ctx)
}

// get runs a bulk get of up to keysPerGet keys.
func (l readLimiter) get(ctx context.Context, keys int, read func(context.Context) error) error {
	return withSemaphore(ctx, l.memory, keys*recordMemory, read)
}

// scan runs a read that scans up to limit records at a time.
func (l readLimiter) scan(ctx context.Context, limit int, read func(context.Context) error) error {
	return withSemaphore(ctx, l.memory, min(limit*maxRecord+pageMemory, readerMemory), read)
}

// busy reports whether a full-sized scan would have to wait.
func (l readLimiter) busy() bool {
	if !l.memory.TryAcquire(readerMemory) {
		return true
	}
	l.memory.Release(readerMemory)
	return false
}

// multiScan runs a read that may take several scans.
func (l readLimiter) multiScan(ctx context.Context, read func(context.Context) error) error {
	return withSemaphore(ctx, l.multiScans, 1, func(ctx context.Context) error {
		return l.scan(ctx, recordsPerScan, read)
	})
}

// prefixScan is multiScan for a lookup with a prefix.
func (l readLimiter) prefixScan(ctx context.Context, read func(context.Context) error) error {
	return withSemaphore(ctx, l.prefixScans, 1, func(ctx context.Context) error { return l.multiScan(ctx, read) })
}
