// Package tracker counts a DB's writes, so that lazy fields can tell what is stale, and
// keeps those of a dry run out of a real store.
package tracker

import (
	"context"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// Store is the store that all of a DB's writes pass through.
type Store struct {
	stores.Store
	// counts has an *atomic.Uint64 for each space that was asked about.
	counts sync.Map
	// dryRuns is how many are under way on copies of the store.
	dryRuns atomic.Int32
}

// Commits returns a number that rises before each later write to a space returns.
func (t *Store) Commits(space string) uint64 {
	count, ok := t.counts.Load(space)
	if !ok {
		count, _ = t.counts.LoadOrStore(space, new(atomic.Uint64))
	}
	return count.(*atomic.Uint64).Load()
}

func (t *Store) count(space string) {
	if count, ok := t.counts.Load(space); ok {
		count.(*atomic.Uint64).Add(1)
	}
}

// Commit counts an attempt that fails too, since it may have taken effect.
func (t *Store) Commit(ctx context.Context, b *stores.Batch) error {
	if len(b.Writes) > 0 && t.closedByDryRun(ctx) {
		return errDryRun
	}
	err := t.Store.Commit(ctx, b)
	for i := range b.Writes {
		if i == 0 || b.Writes[i].Space != b.Writes[i-1].Space {
			t.count(b.Writes[i].Space)
		}
	}
	return err
}

// DropSpace counts as one write.
func (t *Store) DropSpace(ctx context.Context, space string) error {
	if t.closedByDryRun(ctx) {
		return errDryRun
	}
	defer t.count(space)
	return t.Store.DropSpace(ctx, space)
}

var errDryRun = errs.New(errs.ErrInvalid,
	"a dry run is under way, and this write would reach a real store: in a step, register collections on m.DB()")

// dryRunKey finds, in the ctx of a dry run, the tracker of the one store that it may write.
type dryRunKey struct{}

func (t *Store) closedByDryRun(ctx context.Context) bool {
	scratch, inDryRun := ctx.Value(dryRunKey{}).(*Store)
	return t.dryRuns.Load() > 0 || inDryRun && scratch != t
}

// DryRun calls fn with a ctx that can write to no store but scratch. Meanwhile t takes
// no write with any ctx, since fn may use another.
func (t *Store) DryRun(ctx context.Context, scratch *Store, fn func(context.Context) error) error {
	t.dryRuns.Add(1)
	defer t.dryRuns.Add(-1)
	return fn(context.WithValue(ctx, dryRunKey{}, scratch))
}

// Snapshot implements [stores.Snapshotter].
func (t *Store) Snapshot(ctx context.Context) (stores.Snapshot, error) {
	return stores.OpenSnapshot(ctx, t.Store)
}

// FollowLog implements [stores.LogFollower].
func (t *Store) FollowLog(ctx context.Context, start stores.LogStart) iter.Seq2[stores.LogEntry, error] {
	return stores.FollowLog(ctx, t.Store, start)
}
