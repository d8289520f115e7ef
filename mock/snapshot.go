package mock

import (
	"context"

	"github.com/kvmap/kvmap/stores"
)

// Snapshot implements [stores.Snapshotter]. The snapshot's reads are logged and struck by
// faults as the store's are. An unordered store has no snapshots.
func (s *Store) Snapshot(ctx context.Context) (stores.Snapshot, error) {
	data, ok := s.data.(stores.Snapshotter)
	if !ok {
		return nil, stores.ErrNoSnapshots
	}
	var opened stores.Snapshot
	err := s.serve(ctx, Call{Op: Snapshot}, nil, func() (err error) {
		opened, err = data.Snapshot(ctx)
		return err
	})
	if err == nil {
		return snapshot{store: s, data: opened}, nil
	}
	if opened != nil {
		_ = opened.Close() // in memory it cannot fail
	}
	return nil, err
}

type snapshot struct {
	store *Store
	data  stores.Snapshot
}

func (s snapshot) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	return s.store.serve(ctx, getCall(keys), nil, func() error { return s.data.Get(ctx, keys, visit) })
}

func (s snapshot) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	return serveResult(ctx, s.store, scanCall(ranges), func() ([]stores.Scanned, error) { return s.data.Scan(ctx, ranges, visit) })
}

func (s snapshot) Count(ctx context.Context, r stores.Range) (int, error) {
	return serveResult(ctx, s.store, countCall(r), func() (int, error) { return s.data.Count(ctx, r) })
}

func (s snapshot) Spaces(ctx context.Context) ([]string, error) {
	return serveResult(ctx, s.store, Call{Op: Spaces}, func() ([]string, error) { return s.data.Spaces(ctx) })
}

func (s snapshot) Close() error { return s.data.Close() }
