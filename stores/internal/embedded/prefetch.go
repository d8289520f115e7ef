package embedded

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kvmap/kvmap/stores"
)

const (
	// minPrefetchKeys is the fewest keys whose lookups take longer than waking another thread.
	minPrefetchKeys = 64
	// maxPrefetchBytes bounds the values that a prefetcher copies.
	maxPrefetchBytes = 1 << 20
	// maxPooledResults keeps the memory of a huge get out of the pool.
	maxPooledResults = 1 << 14

	// The two sides tell each other of their progress after this many keys.
	prefetcherStride = 4
	callerStride     = 8
)

// prefetcher speeds up a bulk get, which spends most of its time waiting for memory or the
// disk, one key after another. On another core it looks keys up from the end of the list, while
// the caller works from the start, until they meet. The caller never waits for it to begin, so
// it costs little when no core is idle.
type prefetcher struct {
	results []prefetched // for each key
	values  []byte       // holds the results' values
	// readyFrom is the index from which results are set.
	readyFrom atomic.Int64
	_         [64]byte // keeps the two counters on separate cache lines
	// callerAt is the index up to which the caller has no use for results.
	callerAt atomic.Int64

	running sync.Mutex   // held while the goroutine may read the caller's keys
	users   atomic.Int32 // the caller and the goroutine: the last to finish returns it to the pool
}

// prefetched is the outcome of one lookup.
type prefetched struct {
	value   []byte
	expires int64
	found   bool
}

var prefetchers = sync.Pool{New: func() any { return new(prefetcher) }}

// startPrefetch starts a prefetcher on the caller's snapshot, or returns nil where one
// would not pay. The caller must stop it before leaving the snapshot.
func (s *Store) startPrefetch(caller *reader, keys []stores.Key) *prefetcher {
	if len(keys) < minPrefetchKeys || !s.config.Background || runtime.GOMAXPROCS(0) == 1 {
		return nil
	}
	p := prefetchers.Get().(*prefetcher)
	p.results = slices.Grow(p.results[:0], len(keys))[:len(keys)]
	p.values = p.values[:0]
	p.readyFrom.Store(int64(len(keys)))
	p.callerAt.Store(0)
	p.users.Store(2)
	snapshot := caller.snapshot
	clock := caller.clock
	go func() {
		defer p.release()
		p.running.Lock()
		defer p.running.Unlock()
		if p.callerAt.Load() >= int64(len(keys)) {
			return // the caller needs nothing more, and may have left the snapshot
		}
		r := s.readers.Get().(*reader)
		snapshot.enter(r.stripe)
		// The caller meets any error itself, since no result is set for that key.
		_ = s.readSnapshot(r, snapshot, clock, func(r *reader) error { return p.lookUp(r, keys) })
	}()
	// The runtime keeps the newest goroutine for this core, and another core sleeps for
	// some 50 µs before it takes that one. So the prefetcher must not be the newest.
	go func() {}()
	return p
}

// lookUp sets results, from the last key down to where the caller is.
func (p *prefetcher) lookUp(r *reader, keys []stores.Key) error {
	for start := len(keys) - prefetcherStride; int64(start) > p.callerAt.Load(); start -= prefetcherStride {
		for i := start; i < start+prefetcherStride; i++ {
			var e stores.Entry
			found, err := r.find(keys[i].Space, keys[i].Bytes, &e)
			if err != nil {
				return err
			}
			if !found {
				// A cursor that has failed finds nothing, which must not pass for an absent key.
				if err := r.cursor.Done(); err != nil {
					return err
				}
			}
			if len(e.Value) > maxPrefetchBytes-len(p.values) {
				return nil
			}
			offset := len(p.values)
			p.values = append(p.values, e.Value...)
			p.results[i] = prefetched{value: slices.Clip(p.values[offset:]), expires: e.Expires, found: found}
		}
		p.readyFrom.Store(int64(start))
	}
	return nil
}

// result returns the outcome for the key at index i, and whether that is set. The caller
// asks for each index in turn. p may be nil.
func (p *prefetcher) result(i int) (*prefetched, bool) {
	if p == nil {
		return nil, false
	}
	if i%callerStride == 0 {
		p.callerAt.Store(int64(i + callerStride))
	}
	return &p.results[i], int64(i) >= p.readyFrom.Load()
}

// stop returns once the goroutine can no longer read the caller's keys. p may be nil.
func (p *prefetcher) stop() {
	if p == nil {
		return
	}
	defer p.release()
	p.callerAt.Store(int64(len(p.results)))
	p.running.Lock()
	defer p.running.Unlock()
}

func (p *prefetcher) release() {
	if p.users.Add(-1) == 0 && len(p.results) <= maxPooledResults {
		prefetchers.Put(p)
	}
}
