package remote

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/kvmap/kvmap/stores"
)

var errSnapshotClosed = stores.Errorf(stores.ErrClosed, "the snapshot is closed")

// Snapshot implements [stores.Snapshotter].
func (g *guard) Snapshot(ctx context.Context) (stores.Snapshot, error) {
	engine, ok := g.engine.(stores.Snapshotter)
	if !ok {
		return nil, stores.ErrNoSnapshots
	}
	if err := g.enter(ctx); err != nil {
		return nil, err
	}
	defer g.calls.RUnlock()
	opened, err := engine.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	s := &guardedSnapshot{guard: g, engine: opened}
	g.snapshots.Store(s, nil)
	return s, nil
}

// closeSnapshots closes those that are still open.
func (g *guard) closeSnapshots() {
	for s := range g.snapshots.Range {
		_ = s.(*guardedSnapshot).Close() // closing the engine releases whatever this could not
	}
}

// guardedSnapshot counts each of its reads as a call to the store.
type guardedSnapshot struct {
	guard   *guard
	engine  stores.Snapshot
	closed  atomic.Bool
	closing sync.Once
}

// enter is [guard.enter] for a snapshot that is open.
func (s *guardedSnapshot) enter(ctx context.Context) error {
	if s.closed.Load() {
		return errSnapshotClosed
	}
	return s.guard.enter(ctx)
}

func (s *guardedSnapshot) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.guard.calls.RUnlock()
	return s.engine.Get(ctx, keys, visit)
}

func (s *guardedSnapshot) Scan(
	ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error),
) ([]stores.Scanned, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.guard.calls.RUnlock()
	return s.engine.Scan(ctx, ranges, visit)
}

func (s *guardedSnapshot) Count(ctx context.Context, r stores.Range) (int, error) {
	if err := s.enter(ctx); err != nil {
		return 0, err
	}
	defer s.guard.calls.RUnlock()
	return s.engine.Count(ctx, r)
}

func (s *guardedSnapshot) Spaces(ctx context.Context) ([]string, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.guard.calls.RUnlock()
	return s.engine.Spaces(ctx)
}

func (s *guardedSnapshot) Close() (err error) {
	s.closing.Do(func() {
		s.closed.Store(true)
		err = s.engine.Close()
		s.guard.snapshots.Delete(s) // last, so that the store's Close waits for this one
	})
	return err
}
