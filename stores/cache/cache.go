// Package cache keeps the entries that a store's Get returns in memory.
//
// It keeps neither absence nor scans, and a key with Stamp or Fresh bypasses
// it. Writes made through it are seen at once: over a store that the process
// owns, reads are as consistent as without it. A write made elsewhere goes
// unseen for at most maxStale.
package cache

import (
	"context"
	"hash/maphash"
	"iter"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/ristretto/v2"

	"github.com/kvmap/kvmap/stores"
)

// Store is a [stores.Store] with a cache in front of another.
type Store struct {
	store    stores.Store
	maxBytes int64
	maxStale time.Duration
	created  time.Time
	// observed says that a ctx may have a call to count hits and misses for.
	observed atomic.Bool

	items *ristretto.Cache[uint64, *item] // by the hash of space and key
	seed  maphash.Seed

	// Keys share counters by hash, and so do spaces. A key's counter is consulted only before
	// an entry is cached, so a commit does not evict the other keys that share it. A space's
	// counter counts drops, and is consulted on every hit.
	keyCounters   [4096]writeCounter
	spaceCounters [256]writeCounter

	calls callCounter
}

// Stats counts the keys that Get was asked for, except those that bypassed the cache.
type Stats struct {
	Hits, Misses uint64
}

// New puts a cache in front of store, which from then on must be written only
// through it. The cache runs goroutines until Close, which closes store too.
//
// maxBytes bounds the entries, each counted as its key and value and 256 bytes.
// The tables that choose what to keep take about a tenth as much again, and
// half a megabyte.
//
// maxStale bounds an entry's age, counted from before the read that fetched it.
// 0 means no limit, and is ErrInvalid unless the store is Owned.
func New(store stores.Store, maxBytes int64, maxStale time.Duration) (*Store, error) {
	switch {
	case store == nil:
		return nil, stores.Errorf(stores.ErrInvalid, "cache: the store is nil")
	case maxBytes <= 0:
		return nil, stores.Errorf(stores.ErrInvalid, "cache: maxBytes is %d: give a size above 0", maxBytes)
	case maxStale < 0:
		return nil, stores.Errorf(stores.ErrInvalid, "cache: maxStale is %v: give a duration of 0 or more", maxStale)
	case maxStale == 0 && !store.Capabilities().Owned:
		return nil, stores.Errorf(stores.ErrInvalid, "cache: maxStale is 0, but other processes can write to this store, "+
			"and their writes would never be seen: give the longest delay that you accept")
	}
	items, err := ristretto.NewCache(&ristretto.Config[uint64, *item]{
		// Ristretto advises ten counters an entry. This suits entries of 640 bytes.
		NumCounters:        min(max(maxBytes/64, 1<<10), 1<<24),
		MaxCost:            maxBytes,
		BufferItems:        64,
		IgnoreInternalCost: true,
		KeyToHash:          func(hash uint64) (uint64, uint64) { return hash, 0 },
	})
	if err != nil {
		return nil, err
	}
	s := &Store{
		store:    store,
		maxBytes: maxBytes,
		maxStale: maxStale,
		created:  time.Now(),
		items:    items,
		seed:     maphash.MakeSeed(),
	}
	s.calls.init()
	return s, nil
}

// Stats returns the counts since New.
func (s *Store) Stats() Stats {
	var total Stats
	for i := range s.calls.stripes {
		total.Hits += s.calls.stripes[i].hits.Load()
		total.Misses += s.calls.stripes[i].misses.Load()
	}
	return total
}

// Capabilities returns those of the store behind the cache.
func (s *Store) Capabilities() stores.Capabilities { return s.store.Capabilities() }

// Scan bypasses the cache.
func (s *Store) Scan(
	ctx context.Context, ranges []stores.Range, visit func(i int, e stores.Entry) (bool, error),
) ([]stores.Scanned, error) {
	return s.store.Scan(ctx, ranges, visit)
}

// Count bypasses the cache.
func (s *Store) Count(ctx context.Context, r stores.Range) (int, error) { return s.store.Count(ctx, r) }

// Spaces bypasses the cache.
func (s *Store) Spaces(ctx context.Context) ([]string, error) { return s.store.Spaces(ctx) }

// Snapshot returns one of the store behind the cache. Its reads bypass the cache.
func (s *Store) Snapshot(ctx context.Context) (stores.Snapshot, error) {
	return stores.OpenSnapshot(ctx, s.store)
}

// CheckIntegrity checks the store behind the cache.
func (s *Store) CheckIntegrity(ctx context.Context, spaces ...string) error {
	return stores.CheckIntegrity(ctx, s.store, spaces...)
}

// ScansInParallel answers for the store behind the cache, which serves every scan.
func (s *Store) ScansInParallel() bool { return stores.ScansInParallel(s.store) }

// Close waits for calls under way, frees the cache and closes the store behind it.
func (s *Store) Close() error {
	if !s.calls.close() {
		return nil
	}
	s.items.Close()
	return s.store.Close()
}

// uptime is the clock for ages, which a change of the wall clock does not move.
func (s *Store) uptime() time.Duration { return time.Since(s.created) }

func (s *Store) hash(space string, key []byte) uint64 {
	const odd = 0x9e3779b97f4a7c15 // keeps a space and a key of the same bytes from cancelling
	return maphash.String(s.seed, space)*odd ^ maphash.Bytes(s.seed, key)
}

func (s *Store) keyCounter(hash uint64) *writeCounter {
	return &s.keyCounters[hash%uint64(len(s.keyCounters))]
}

func (s *Store) spaceCounter(space string) *writeCounter {
	return &s.spaceCounters[maphash.String(s.seed, space)%uint64(len(s.spaceCounters))]
}

// holds reports whether an item has this hash, without counting as a use of it.
func (s *Store) holds(hash uint64) bool {
	_, ok := s.items.GetTTL(hash)
	return ok
}

// FollowLog follows a log of the store behind the cache. It bypasses the cache.
func (s *Store) FollowLog(ctx context.Context, start stores.LogStart) iter.Seq2[stores.LogEntry, error] {
	return stores.FollowLog(ctx, s.store, start)
}
