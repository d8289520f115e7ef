package cache

import (
	"context"
	"slices"
	"time"

	"github.com/kvmap/kvmap/stores"
)

// miss is a key that the store has to answer.
type miss struct {
	place         int // among the caller's keys
	hash          uint64
	keepable      bool
	writes, drops watch
	item          *item // the answer, if it is to be kept
}

func bypasses(k stores.Key) bool { return k.Stamp || k.Fresh }

// Get answers what it can from memory, and asks the store for the rest in one Get.
func (s *Store) Get(ctx context.Context, keys []stores.Key, visit func(i int, e stores.Entry) error) error {
	lane, err := s.calls.enter(ctx)
	if err != nil {
		return err
	}
	defer s.calls.leave(lane)
	if s.maxStale > 0 {
		// A writer reads with a stamp, and may find that another process has been
		// there first. Whoever then reads the key again must see that too.
		for _, k := range keys {
			if k.Stamp {
				s.shutOut(k.Space, k.Bytes).end()
			}
		}
	}
	if !slices.ContainsFunc(keys, func(k stores.Key) bool { return !bypasses(k) }) {
		return s.store.Get(ctx, keys, visit)
	}
	misses, err := s.visitHits(lane, keys, visit)
	if err != nil || len(misses) == 0 {
		return err
	}
	return s.fetch(ctx, keys, misses, visit)
}

func (s *Store) visitHits(lane *lane, keys []stores.Key, visit func(int, stores.Entry) error) (misses []miss, err error) {
	var now time.Duration
	if s.maxStale > 0 {
		now = s.uptime()
	}
	var hits uint64
	for i := 0; i < len(keys) && err == nil; i++ {
		k := &keys[i]
		if bypasses(*k) {
			misses = append(misses, miss{place: i})
			continue
		}
		hash := s.hash(k.Space, k.Bytes)
		if it := s.lookup(hash, k, now); it != nil {
			hits++
			err = visit(i, it.entry())
		} else {
			lane.misses.Add(1)
			misses = append(misses, miss{place: i, hash: hash, keepable: true})
		}
	}
	lane.hits.Add(hits)
	return misses, err
}

// lookup returns the item that may answer for k, or nil. It removes one that
// may not, to make way for the fill.
func (s *Store) lookup(hash uint64, k *stores.Key, now time.Duration) *item {
	it, ok := s.items.Get(hash)
	if !ok || !it.confirmed.Load() {
		return nil
	}
	tooOld := s.maxStale > 0 && now-it.readAt >= s.maxStale
	if tooOld || !it.is(k) || !it.drops.quiet() || it.expired() {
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
		wanted[i] = keys[m.place]
		if m.keepable {
			var noWrite, noDrop bool
			m.writes, noWrite = s.keyFence(m.hash).watch(now)
			m.drops, noDrop = s.spaceFence(wanted[i].Space).watch(now)
			m.keepable = noWrite && noDrop
		}
	}
	room := s.maxBytes // no more is copied than could be kept
	err := s.store.Get(ctx, wanted, func(i int, e stores.Entry) error {
		m := &misses[i]
		if m.keepable && int64(len(e.Key)+len(e.Value)) <= room-itemOverhead {
			m.item = newItem(wanted[i].Space, e, now, m.drops)
			room -= m.item.cost()
		}
		return visit(m.place, e)
	})
	if err == nil {
		s.keep(misses)
	}
	return err
}

// keep caches the answers that no write has overtaken.
//
// Ristretto takes an item in later, on its own goroutine, so a commit could look
// for the item before it is there. An item therefore answers nobody until it is
// confirmed, which takes a quiet fence after it has arrived. A commit that began
// before that moment has disturbed the fence. One that begins after it finds the
// item, and removes it before writing.
//
// Waiting also makes the caller's next read a hit, and keeps ristretto's queue,
// which maxBytes does not cover, short.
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
		if m.writes.quiet() {
			m.item.confirmed.Store(true)
		} else {
			s.items.Del(m.hash)
		}
	}
}
