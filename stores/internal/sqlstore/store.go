// Package sqlstore is what the SQL drivers share: the sweep of expired rows, and
// the names that both use.
package sqlstore

import (
	"context"
	"sync"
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

func (s *store) DropSpace(ctx context.Context, space string) error {
	if !ValidSpace(space) {
		return nil
	}
	return s.Engine.DropSpace(ctx, space)
}

func (s *store) Close() error {
	s.stopSweeper()
	s.sweeper.Wait()
	return s.Engine.Close()
}
