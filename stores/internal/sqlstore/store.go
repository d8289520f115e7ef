// Package sqlstore is what the SQL drivers share: the sweep of expired rows, and
// the names that both use.
package sqlstore

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/remote"
)

// Engine is what a driver supplies. It gets the calls that [remote.Guard] lets
// through, and DropSpace only for a valid name.
type Engine interface {
	stores.Store
	// Sweep deletes up to limit expired rows of a space, and says how many.
	Sweep(ctx context.Context, space string, limit int) (int, error)
}

type store struct {
	Engine
	stopSweeper context.CancelFunc
	sweeper     sync.WaitGroup
	// owesSweep says that the store wrote rows that expire. Close then sweeps, or
	// programs that each end within an interval would pile them up for good.
	owesSweep atomic.Bool
}

// New returns a store that owns the engine, and sweeps it unless it is read-only.
func New(engine Engine, opts stores.Options, sweepInterval time.Duration) stores.Store {
	ctx, cancel := context.WithCancel(context.Background())
	s := &store{Engine: engine, stopSweeper: cancel}
	if !opts.ReadOnly {
		s.sweeper.Go(func() { sweepEvery(ctx, engine, sweepInterval) })
	}
	return remote.Guard(s, opts)
}

func (s *store) Commit(ctx context.Context, b *stores.Batch) error {
	err := s.Engine.Commit(ctx, b)
	if err == nil && slices.ContainsFunc(b.Writes, func(w stores.Write) bool { return w.Expires != 0 }) {
		s.owesSweep.Store(true)
	}
	return err
}

func (s *store) DropSpace(ctx context.Context, space string) error {
	if !ValidSpace(space) {
		return nil
	}
	return s.Engine.DropSpace(ctx, space)
}

func (s *store) Close() error {
	s.stopSweeper()
	s.sweeper.Wait()
	if s.owesSweep.Load() {
		ctx, cancel := context.WithTimeout(context.Background(), lastSweep)
		defer cancel()
		sweep(ctx, s.Engine)
	}
	return s.Engine.Close()
}
