package remote

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/observe"
	"github.com/kvmap/kvmap/stores"
)

var (
	errClosed   = stores.Errorf(stores.ErrClosed, "the store is closed")
	errReadOnly = stores.Errorf(stores.ErrInvalid, "the store was opened read-only")
)

// Guard returns a store that passes a call on to engine only if the store is open and
// the context has not ended. With opts.ReadOnly it refuses writes and DropSpace.
//
// So the engine's Commit gets only batches that are not empty, that pass
// [stores.Capabilities.Admit] and whose checks are of known kinds. Its Close is called
// once, after its other calls have returned.
//
// If the engine is a [stores.Snapshotter], the reads of its snapshots are guarded too, and
// those left open are closed before it is.
//
// If it is a [stores.LogFollower], Close cancels the context of each follower, and waits for those
// that are not in a yield. One that is will be told to stop, which may be after the engine's Close.
//
// The result has the methods of [stores.Store], Snapshot, FollowLog, ReportTo, Kind and no others. To offer more, such
// as CheckIntegrity, embed it in a type of your own, and pass calls on with [stores.OpenSnapshot],
// [stores.FollowLog] and [stores.ReportTo].
func Guard(engine stores.Store, opts stores.Options) stores.Store {
	open, endFollowers := context.WithCancel(context.Background())
	return &guard{engine: engine, readOnly: opts.ReadOnly, open: open, endFollowers: endFollowers}
}

type guard struct {
	engine   stores.Store
	readOnly bool

	calls   sync.RWMutex // read-locked by each call
	closed  atomic.Bool
	closing sync.Once
	// snapshots is the set of each *guardedSnapshot that is open.
	snapshots sync.Map
	// open ends when Close begins.
	open         context.Context
	endFollowers context.CancelFunc
}

// enter admits a call, which must then read-unlock g.calls. Only Close takes the write
// lock, so a call that cannot have the read lock at once is refused.
func (g *guard) enter(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if !g.calls.TryRLock() {
		return errClosed
	}
	if g.closed.Load() {
		g.calls.RUnlock()
		return errClosed
	}
	return nil
}

func (g *guard) Capabilities() stores.Capabilities { return g.engine.Capabilities() }

func (g *guard) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	if err := g.enter(ctx); err != nil {
		return err
	}
	defer g.calls.RUnlock()
	return g.engine.Get(ctx, keys, visit)
}

func (g *guard) Scan(
	ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error),
) ([]stores.Scanned, error) {
	if err := g.enter(ctx); err != nil {
		return nil, err
	}
	defer g.calls.RUnlock()
	return g.engine.Scan(ctx, ranges, visit)
}

func (g *guard) Count(ctx context.Context, r stores.Range) (int, error) {
	if err := g.enter(ctx); err != nil {
		return 0, err
	}
	defer g.calls.RUnlock()
	return g.engine.Count(ctx, r)
}

func (g *guard) Commit(ctx context.Context, b *stores.Batch) error {
	if err := g.enter(ctx); err != nil {
		return err
	}
	defer g.calls.RUnlock()
	if g.readOnly && len(b.Writes) > 0 {
		return errReadOnly
	}
	if err := g.Capabilities().Admit(b); err != nil {
		return err
	}
	if len(b.Checks)+len(b.Writes) == 0 {
		return nil
	}
	for i := range b.Checks {
		if c := &b.Checks[i]; c.Kind < stores.Absent || c.Kind > stores.RangeUnchanged {
			return stores.Errorf(stores.ErrInvalid, "space %s: unknown kind of check %d", c.Space, c.Kind)
		}
	}
	return g.engine.Commit(ctx, b)
}

func (g *guard) Spaces(ctx context.Context) ([]string, error) {
	if err := g.enter(ctx); err != nil {
		return nil, err
	}
	defer g.calls.RUnlock()
	return g.engine.Spaces(ctx)
}

func (g *guard) DropSpace(ctx context.Context, space string) error {
	if err := g.enter(ctx); err != nil {
		return err
	}
	defer g.calls.RUnlock()
	if g.readOnly {
		return errReadOnly
	}
	return g.engine.DropSpace(ctx, space)
}

func (g *guard) Close() (err error) {
	g.closing.Do(func() {
		g.closed.Store(true)
		g.endFollowers()
		g.calls.Lock()
		defer g.calls.Unlock()
		g.closeSnapshots()
		err = g.engine.Close()
	})
	return err
}

// ReportTo implements [stores.Reporter].
func (g *guard) ReportTo(receive func(stores.Activity)) { stores.ReportTo(g.engine, receive) }

// Kind names the engine, for observers.
func (g *guard) Kind() string { return observe.KindOf(g.engine) }
