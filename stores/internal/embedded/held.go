package embedded

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

var errSnapshotClosed = stores.Errorf(stores.ErrClosed, "the snapshot is closed")

// heldSnapshot is a [stores.Snapshot]. It counts as one long call on a shared snapshot.
type heldSnapshot struct {
	store  *Store
	shared *sharedSnapshot
	stripe uint32
	clock  expiry.Clock
	// users counts the reads under way, and one more until the snapshot ends. At 0 it leaves shared.
	users atomic.Int32
	ended atomic.Pointer[error]
}

var _ stores.Snapshotter = (*Store)(nil)

// Snapshot implements [stores.Snapshotter]. It keeps the published snapshot, and so asks nothing of the engine.
func (s *Store) Snapshot(ctx context.Context) (stores.Snapshot, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	r := s.readers.Get().(*reader)
	stripe := r.stripe
	s.readers.Put(r)
	shared, err := s.snapshots.acquire(stripe)
	if err != nil {
		return nil, err
	}
	// The clock is read second, so whatever a sweep has deleted has expired by it too.
	h := &heldSnapshot{store: s, shared: shared, stripe: stripe, clock: expiry.Clock(time.Now().UnixMilli())}
	h.users.Store(1)
	if !s.snapshots.held[stripe].add(h) {
		h.leave()
		return nil, errClosed
	}
	return h, nil
}

func (h *heldSnapshot) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	return h.read(ctx, func(r *reader) error { return h.store.get(ctx, r, keys, visit) })
}

func (h *heldSnapshot) Scan(ctx context.Context, ranges []stores.Range, visit scanVisit) ([]stores.Scanned, error) {
	results := make([]stores.Scanned, len(ranges))
	err := h.read(ctx, func(r *reader) error { return r.scanAll(ctx, ranges, visit, results) })
	if err != nil {
		return nil, err
	}
	return results, nil
}

func (h *heldSnapshot) Count(ctx context.Context, rng stores.Range) (n int, err error) {
	err = h.read(ctx, func(r *reader) (err error) {
		n, err = r.count(ctx, rng)
		return err
	})
	if err != nil {
		return 0, err
	}
	return n, nil
}

func (h *heldSnapshot) Spaces(ctx context.Context) (spaces []string, err error) {
	err = h.read(ctx, func(r *reader) error {
		spaces = r.spaces()
		return nil
	})
	if err != nil {
		return nil, err
	}
	return spaces, nil
}

func (h *heldSnapshot) Close() error {
	h.store.snapshots.held[h.stripe].remove(h)
	h.end(&errSnapshotClosed)
	return nil
}

func (h *heldSnapshot) read(ctx context.Context, fn func(*reader) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := h.enter(); err != nil {
		return err
	}
	defer h.leave()
	r := h.store.readers.Get().(*reader)
	h.shared.enter(r.stripe)
	return h.store.readSnapshot(r, h.shared, h.clock, fn)
}

func (h *heldSnapshot) enter() error {
	for {
		// The count is read first: if it is 0, the reason has been set.
		users := h.users.Load()
		if reason := h.ended.Load(); reason != nil {
			return *reason
		}
		if h.users.CompareAndSwap(users, users+1) {
			return nil
		}
	}
}

func (h *heldSnapshot) leave() {
	if h.users.Add(-1) == 0 {
		h.shared.leave(h.stripe)
	}
}

// end makes later reads fail with the reason. The shared snapshot is left once those under way return.
func (h *heldSnapshot) end(reason *error) {
	if h.ended.Swap(reason) == nil {
		h.leave()
	}
}

// heldSet has the open snapshots of one stripe.
type heldSet struct {
	mu     sync.Mutex
	open   map[*heldSnapshot]struct{}
	closed bool
	_      [40]byte // gives each set a cache line
}

// add reports false if the store has been closed.
func (s *heldSet) add(h *heldSnapshot) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return false
	}
	if s.open == nil {
		s.open = map[*heldSnapshot]struct{}{}
	}
	s.open[h] = struct{}{}
	return true
}

func (s *heldSet) remove(h *heldSnapshot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, h)
}

func (s *heldSet) list() []*heldSnapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.open))
}

// close ends the snapshots, and refuses new ones.
func (s *heldSet) close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	for _, h := range s.list() {
		h.end(&errClosed)
	}
}

// Revoke implements [Publisher].
func (p *publisher) Revoke(reason error) {
	for i := range p.held {
		for _, h := range p.held[i].list() {
			if h.ended.CompareAndSwap(nil, &reason) {
				go h.leave() // the engine may hold one release up until it has had the others
			}
		}
	}
}
