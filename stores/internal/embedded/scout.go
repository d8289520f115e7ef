package embedded

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kvmap/kvmap/stores"
)

// A bulk get spends most of its time waiting for memory or the disk, one key
// after another. So a scout on another core looks keys up from the end of the
// list, while the caller works from the start. The caller never waits for it to
// begin, only for the few lookups that it has under way at the end.
const (
	// scoutFrom is the fewest keys that outlast the waking of another thread.
	scoutFrom = 64
	// scoutBytes bounds the values that a scout copies.
	scoutBytes = 1 << 20
)

type scout struct {
	// found is set for the places from done on.
	found  []finding
	values []byte
	done   atomic.Int64
	_      [64]byte // keeps the two counters on separate cache lines
	// reached is a place that the caller has passed.
	reached atomic.Int64

	running sync.Mutex
	users   atomic.Int32
}

type finding struct {
	value   []byte
	expires int64
	live    bool
}

var scouts = sync.Pool{New: func() any { return new(scout) }}

// sendScout starts a scout on the caller's snapshot, or returns nil where one
// would not pay. The caller must recall it before leaving the snapshot.
func (s *Store) sendScout(l *lease, keys []stores.Key) *scout {
	if len(keys) < scoutFrom || !s.config.Background || runtime.GOMAXPROCS(0) == 1 {
		return nil
	}
	sc := scouts.Get().(*scout)
	sc.found = slices.Grow(sc.found[:0], len(keys))[:len(keys)]
	sc.values = sc.values[:0]
	sc.done.Store(int64(len(keys)))
	sc.reached.Store(0)
	sc.users.Store(2)
	go func() {
		defer sc.release()
		sc.running.Lock()
		defer sc.running.Unlock()
		if sc.reached.Load() < int64(len(keys)) {
			r := s.readers.Get().(*reader)
			l.calls[r.stripe].Add(1)
			// The caller meets any error again, since the scout stops short of that key.
			_ = s.readLease(r, l, func(r *reader) error { return sc.search(r, keys) })
		}
	}()
	// The runtime keeps the newest goroutine for this core, and another core
	// sleeps for some 50 µs before it takes that one. So the scout must not be it.
	go func() {}()
	return sc
}

func (sc *scout) search(r *reader, keys []stores.Key) error {
	const stride = 4 // keys between looks at the caller's progress
	for end := len(keys); int64(end-stride) > sc.reached.Load(); end -= stride {
		for i := end - stride; i < end; i++ {
			var e stores.Entry
			live, err := r.find(keys[i].Space, keys[i].Bytes, &e)
			if err == nil && !live {
				err = r.cursor.Done() // a cursor that fails finds nothing
			}
			if err != nil || len(e.Value) > scoutBytes-len(sc.values) {
				return err
			}
			start := len(sc.values)
			sc.values = append(sc.values, e.Value...)
			sc.found[i] = finding{slices.Clip(sc.values[start:]), e.Expires, live}
		}
		sc.done.Store(int64(end - stride))
	}
	return nil
}

// take returns what the scout found for a place, if it got there. The caller
// asks for each place in turn.
func (sc *scout) take(i int) (*finding, bool) {
	if sc == nil {
		return nil, false
	}
	if i%8 == 0 {
		sc.reached.Store(int64(i + 8))
	}
	return &sc.found[i], int64(i) >= sc.done.Load()
}

// recall returns once the scout has let go of the caller's keys.
func (sc *scout) recall() {
	if sc == nil {
		return
	}
	sc.reached.Store(int64(len(sc.found)))
	sc.running.Lock()
	defer sc.release()
	defer sc.running.Unlock()
}

func (sc *scout) release() {
	if sc.users.Add(-1) == 0 && len(sc.found) <= 1<<14 {
		scouts.Put(sc)
	}
}
