package faults

import (
	"context"

	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

// Snapshot counts as a call that has no effect. The snapshot's reads meet faults like the store's.
func (s *faultyStore) Snapshot(ctx context.Context) (stores.Snapshot, error) {
	if !s.snapshots {
		return nil, stores.ErrNoSnapshots
	}
	var opened stores.Snapshot
	err := s.serve(s.nextFault(call{}), func() (err error) {
		opened, err = stores.OpenSnapshot(ctx, s.Store)
		return err
	})
	if err == nil {
		return faultySnapshot{Snapshot: opened, store: s}, nil
	}
	if opened != nil {
		_ = opened.Close() // the fault is the error to report
	}
	return nil, err
}

type faultySnapshot struct {
	stores.Snapshot
	store *faultyStore
}

func (s faultySnapshot) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	return s.store.getFrom(ctx, s.Snapshot, keys, visit)
}

func (s faultySnapshot) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	return s.store.scanFrom(ctx, s.Snapshot, ranges, visit)
}

func (s faultySnapshot) Count(ctx context.Context, r stores.Range) (int, error) {
	return s.store.countFrom(ctx, s.Snapshot, r)
}

func (s faultySnapshot) Spaces(ctx context.Context) ([]string, error) {
	return answer(s.store, s.store.nextFault(call{op: mock.Spaces}), func() ([]string, error) { return s.Snapshot.Spaces(ctx) })
}
