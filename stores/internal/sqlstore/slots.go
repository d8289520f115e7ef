package sqlstore

import (
	"context"
	"runtime"
	"sync"
	"time"
	"weak"

	"github.com/kvmap/kvmap/stores"
)

// slotPatience is how long after a snapshot last began another still waits for a slot. Past
// that the holders are slow, and one of them may be waiting for the caller.
const slotPatience = time.Second

// Slots bounds how many of a pool's connections hold snapshots, so that other calls always find one.
type Slots struct {
	taken chan struct{}

	mu        sync.Mutex
	lastTaken time.Time
}

// slotsByPool has the *Slots of each pool, by a weak pointer to it.
var slotsByPool sync.Map

// SlotsOf returns the slots that all the stores on a pool share. The first call sets their number.
func SlotsOf[Pool any](pool *Pool, n int) *Slots {
	key := weak.Make(pool)
	slots, known := slotsByPool.LoadOrStore(key, &Slots{taken: make(chan struct{}, n)})
	if !known {
		runtime.AddCleanup(pool, func(key weak.Pointer[Pool]) { slotsByPool.Delete(key) }, key)
	}
	return slots.(*Slots)
}

// Take waits for a slot as long as they keep changing hands, and then returns [stores.ErrNoSnapshots].
func (s *Slots) Take(ctx context.Context) error {
	if cap(s.taken) == 0 {
		return stores.Errorf(stores.ErrNoSnapshots, "a snapshot needs a connection to itself, and the pool has only one")
	}
	for {
		left, ok := s.tryTake()
		if ok {
			return nil
		}
		if left <= 0 {
			return stores.Errorf(stores.ErrNoSnapshots,
				"%d snapshots are open, and the pool can spare no more connections: close some, or raise its limit", cap(s.taken))
		}
		select {
		case s.taken <- struct{}{}:
			s.Prolong()
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(left):
		}
	}
}

// tryTake takes a slot if one is free, or else returns how much longer to wait for one.
func (s *Slots) tryTake() (left time.Duration, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case s.taken <- struct{}{}:
		s.lastTaken = time.Now()
		return 0, true
	default:
		return slotPatience - time.Since(s.lastTaken), false
	}
}

// Prolong has callers wait as if a slot had just changed hands. It is for one that is about to be released.
func (s *Slots) Prolong() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastTaken = time.Now()
}

// Release frees a slot that Take gave.
func (s *Slots) Release() { <-s.taken }
