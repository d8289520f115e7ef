package cache

import (
	"context"
	"slices"
	"time"

	"github.com/kvmap/kvmap/stores"
)

// miss is a key that the store has to answer.
type miss struct {
	index     int // in the caller's keys
	hash      uint64
	cacheable bool
	// The counters of the key and of its space, from before the read.
	writes, drops watch
	item          *item // the answer, if it is to be cached
}

func bypasses(k stores.Key) bool { return k.Stamp || k.Fresh }

// Get answers what it can from memory, and asks the store for the rest in one Get.
func (s *Store) Get(ctx context.Context, keys []stores.Key, visit func(i int, e stores.Entry) error) error {
	counts, err := s.calls.enter(ctx)
	if err != nil {
		return err
	}
	defer s.calls.leave(counts)
	if s.maxStale > 0 {
		// A writer reads with a stamp, and may find that another process has changed
		// the entry. Whoever then reads the key again must see that too, so it is evicted.
		for _, k := range keys {
			if k.Stamp {
				s.beginWrite(k.Space, k.Bytes).end()
			}
		}
	}
	if !slices.ContainsFunc(keys, func(k stores.Key) bool { return !bypasses(k) }) {
		return s.store.Get(ctx, keys, visit)
	}
	misses, err := s.visitHits(counts, keys, visit)
	if err != nil {
		return err
	}
	if s.observed.Load() {
		s.countForCall(ctx, keys, misses)
	}
	if len(misses) == 0 {
		return nil
	}
	return s.fetch(ctx, keys, misses, visit)
}

// visitHits visits the keys that the cache can answer, and returns the others.
func (s *Store) visitHits(counts *stripe, keys []stores.Key, visit func(int, stores.Entry) error) ([]miss, error) {
	var now time.Duration
	if s.maxStale > 0 {
		now = s.uptime()
	}
	var hits uint64
	defer func() { counts.hits.Add(hits) }()
	var misses []miss
	for i := range keys {
		k := &keys[i]
		if bypasses(*k) {
			misses = append(misses, miss{index: i})
			continue
		}
		hash := s.hash(k.Space, k.Bytes)
		it := s.lookup(hash, k, now)
		if it == nil {
			counts.misses.Add(1)
			misses = append(misses, miss{index: i, hash: hash, cacheable: true})
			continue
		}
		hits++
		if err := visit(i, it.entry()); err != nil {
			return nil, err
		}
	}
	return misses, nil
}

// lookup returns the item that may answer for k, or nil. It removes one that
// may not, to make way for a new one.
func (s *Store) lookup(hash uint64, k *stores.Key, now time.Duration) *item {
	it, ok := s.items.Get(hash)
	if !ok || !it.confirmed.Load() {
		return nil
	}
	tooOld := s.maxStale > 0 && now-it.readAt >= s.maxStale
	if tooOld || !it.hasKey(k) || !it.drops.unchanged() || it.expired() {
		s.items.Del(hash)
		return nil
	}
	return it
}

// fetch reads the misses from the store, and keeps what it may of the answers.
func (s *Store) fetch(ctx context.Context, keys []stores.Key, misses []miss, visit func(int, stores.Entry) error) error {
	now := s.uptime()
	wanted := make([]stores.Key, len(misses))
	for i := range misses {
		m := &misses[i]
		wanted[i] = keys[m.index]
		if m.cacheable {
			var noWrite, noDrop bool
			m.writes, noWrite = s.keyCounter(m.hash).watch(now)
			m.drops, noDrop = s.spaceCounter(wanted[i].Space).watch(now)
			m.cacheable = noWrite && noDrop
		}
	}
	room := s.maxBytes // no more is copied than could be kept
	err := s.store.Get(ctx, wanted, func(i int, e stores.Entry) error {
		m := &misses[i]
		if m.cacheable && int64(len(e.Key)+len(e.Value)) <= room-itemOverhead {
			m.item = newItem(wanted[i].Space, e, now, m.drops)
			room -= m.item.cost()
		}
		return visit(m.index, e)
	})
	if err != nil {
		return err
	}
	s.keep(misses)
	return nil
}

// keep caches the answers whose keys were not written during the read.
//
// Ristretto adds an item later, on its own goroutine, so a commit could look for the
// item before it is there. An item therefore answers nobody until it is confirmed, and
// that happens only if its key's counter is unchanged after it has been added. A commit
// that began before that moment has changed the counter. One that begins after it finds
// the item, and removes it before writing.
//
// Waiting for ristretto also makes the caller's next read a hit, and keeps ristretto's
// queue, which maxBytes does not cover, short.
func (s *Store) keep(misses []miss) {
	offered := misses[:0]
	for _, m := range misses {
		if m.item != nil && !s.holds(m.hash) && s.items.Set(m.hash, m.item, m.item.cost()) {
			offered = append(offered, m)
		}
	}
	if len(offered) == 0 {
		return
	}
	s.items.Wait()
	for _, m := range offered {
		if m.writes.unchanged() {
			m.item.confirmed.Store(true)
		} else {
			s.items.Del(m.hash)
		}
	}
}
