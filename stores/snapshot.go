package stores

import "context"

// Snapshotter is a [Store] whose engine can read entries as they were at one moment.
// It is optional. A store that wraps another passes the call on, with [OpenSnapshot].
type Snapshotter interface {
	// Snapshot returns the store as it is now, with every commit that has returned.
	// ctx covers only this call. The caller must close the result. It returns [ErrNoSnapshots]
	// if it has none to give, as when each connection that it can spare holds one.
	Snapshot(ctx context.Context) (Snapshot, error)
}

// Snapshot is a store at one moment, for expiry too: an entry that had not expired
// then stays present. It neither waits for a commit nor makes one wait, and its memory
// does not grow with what it has read. It is safe for concurrent use.
//
// Its reads are those of [Store], except that they need give no stamps, and that a visit function
// may read the snapshot. If the engine ends the snapshot, each later read is [ErrSnapshotLost].
// After Close, or the store's Close, each is [ErrClosed].
type Snapshot interface {
	Get(ctx context.Context, keys []Key, visit func(i int, e Entry) error) error
	Scan(ctx context.Context, ranges []Range, visit func(i int, e Entry) (more bool, err error)) ([]Scanned, error)
	Count(ctx context.Context, r Range) (int, error)
	// Spaces lists, in order, every space that had entries, and perhaps others.
	Spaces(ctx context.Context) ([]string, error)
	// Close releases the snapshot. A second Close does nothing.
	Close() error
}

// OpenSnapshot returns a snapshot of a store that is a [Snapshotter]. For any other
// it returns [ErrNoSnapshots], and makes no request.
func OpenSnapshot(ctx context.Context, s Store) (Snapshot, error) {
	snapshotter, ok := s.(Snapshotter)
	if !ok {
		return nil, ErrNoSnapshots
	}
	return snapshotter.Snapshot(ctx)
}
