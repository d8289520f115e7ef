package engine

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// watched is the store that all of a DB's writes pass through. It counts them for
// lazy fields, and keeps those of a dry run out.
type watched struct {
	stores.Store
	// counts has an *atomic.Uint64 for each space that was asked about.
	counts sync.Map
	// dryRuns is how many are under way on copies of the store.
	dryRuns atomic.Int32
}

// changes returns a number that rises before each later write to a space returns.
func (s *watched) changes(space string) uint64 {
	count, ok := s.counts.Load(space)
	if !ok {
		count, _ = s.counts.LoadOrStore(space, new(atomic.Uint64))
	}
	return count.(*atomic.Uint64).Load()
}

func (s *watched) changed(space string) {
	if count, ok := s.counts.Load(space); ok {
		count.(*atomic.Uint64).Add(1)
	}
}

// Commit counts an attempt that fails too, since it may have taken effect.
func (s *watched) Commit(ctx context.Context, b *stores.Batch) error {
	if len(b.Writes) > 0 && s.shielded(ctx) {
		return errDryRun
	}
	err := s.Store.Commit(ctx, b)
	for i := range b.Writes {
		if i == 0 || b.Writes[i].Space != b.Writes[i-1].Space {
			s.changed(b.Writes[i].Space)
		}
	}
	return err
}

func (s *watched) DropSpace(ctx context.Context, space string) error {
	if s.shielded(ctx) {
		return errDryRun
	}
	defer s.changed(space)
	return s.Store.DropSpace(ctx, space)
}

var errDryRun = errs.New(errs.ErrInvalid, "a dry run is under way, and this write would reach a real store: in a step, register collections on m.DB()")

// dryRunKey finds, in the ctx of a dry run, the one store that it may write.
type dryRunKey struct{}

func (s *watched) shielded(ctx context.Context) bool {
	scratch := ctx.Value(dryRunKey{})
	return s.dryRuns.Load() > 0 || scratch != nil && scratch != any(s)
}

// Rehearse calls fn with a ctx that can write to no DB but scratch. Meanwhile db
// takes no write with any ctx, since fn may use another.
func (db *DB) Rehearse(ctx context.Context, scratch *DB, fn func(context.Context) error) error {
	db.watched.dryRuns.Add(1)
	defer db.watched.dryRuns.Add(-1)
	return fn(context.WithValue(ctx, dryRunKey{}, scratch.watched))
}
