// Package sqlstore is what the SQL drivers share: the sweep of expired rows, and
// the names that both use.
package sqlstore

import (
	"context"
	"sync"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/remote"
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
	sweeper     sweeper
	stopSweeper context.CancelFunc
	sweeping    sync.WaitGroup
	// expiring has the spaces where the store wrote rows that expire. Close then sweeps,
	// or programs that each end within an interval would pile them up for good.
	expiring sync.Map
}

// New returns a store that owns the engine, and sweeps it unless it is read-only.
func New(engine Engine, opts stores.Options, sweepInterval time.Duration) stores.Store {
	ctx, cancel := context.WithCancel(context.Background())
	s := &store{Engine: engine, sweeper: sweeper{engine: engine}, stopSweeper: cancel}
	if !opts.ReadOnly {
		s.sweeping.Go(func() { s.sweeper.sweepEvery(ctx, sweepInterval) })
	}
	return remote.Guard(s, opts)
}

func (s *store) Commit(ctx context.Context, b *stores.Batch) error {
	if err := s.Engine.Commit(ctx, b); err != nil {
		return err
	}
	noted := ""
	for i := range b.Writes {
		if w := &b.Writes[i]; w.Expires != 0 && w.Space != noted {
			noted = w.Space
			s.expiring.LoadOrStore(noted, nil)
		}
	}
	return nil
}

func (s *store) DropSpace(ctx context.Context, space string) error {
	if !ValidSpace(space) {
		return nil
	}
	s.expiring.Delete(space)
	return s.Engine.DropSpace(ctx, space)
}

func (s *store) Close() error {
	s.stopSweeper()
	s.sweeping.Wait()
	var spaces []string
	for space := range s.expiring.Range {
		spaces = append(spaces, space.(string))
	}
	if len(spaces) > 0 {
		s.sweeper.sweepBriefly(spaces)
	}
	return s.Engine.Close()
}
