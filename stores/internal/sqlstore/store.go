// Package sqlstore holds what the SQL drivers share: the background deletion of expired rows,
// the sharing of snapshots, and the rules for naming tables.
package sqlstore

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/kvmap/kvmap/internal/observe"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/remote"
)

// Engine is what an SQL driver implements. It receives only the calls that [remote.Guard] lets
// through, and DropSpace only for a valid name.
type Engine interface {
	stores.Store
	stores.Snapshotter
	// Sweep deletes up to limit expired rows of a space, and says how many.
	Sweep(ctx context.Context, space string, limit int) (int, error)
}

// store adds the sweep of expired rows to an Engine.
type store struct {
	Engine
	sweeper     sweeper
	stopSweeper context.CancelFunc
	sweeping    sync.WaitGroup
	// expiring is the set of spaces in which this store wrote rows that expire. Close sweeps if there
	// are any. Otherwise a program that always exits before the first sweep would never delete them.
	expiring sync.Map
}

// New returns a store that owns the engine, and sweeps it unless it is read-only.
func New(engine Engine, opts stores.Options, sweepInterval time.Duration) stores.Store {
	ctx, cancel := context.WithCancel(context.Background())
	s := &store{Engine: engine, sweeper: sweeper{engine: engine}, stopSweeper: cancel}
	s.sweeper.log.Background = new(stores.Background)
	if !opts.ReadOnly {
		s.sweeping.Go(func() { s.sweeper.sweepEvery(ctx, sweepInterval) })
	}
	return remote.Guard(s, opts)
}

func (s *store) Commit(ctx context.Context, b *stores.Batch) error {
	if err := s.Engine.Commit(ctx, b); err != nil {
		return err
	}
	previous := "" // saves a map lookup for each write of a run in one space
	for i := range b.Writes {
		w := &b.Writes[i]
		if w.Expires != 0 && w.Space != previous {
			previous = w.Space
			s.expiring.LoadOrStore(previous, nil)
		}
	}
	for i := range b.Appends {
		a := &b.Appends[i]
		if a.Expires != 0 && a.Log != previous {
			previous = a.Log
			s.expiring.LoadOrStore(previous, nil)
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
		s.sweeper.sweepBeforeClose(spaces)
	}
	return s.Engine.Close()
}

// FollowLog implements [stores.LogFollower].
func (s *store) FollowLog(ctx context.Context, start stores.LogStart) iter.Seq2[stores.LogEntry, error] {
	return stores.FollowLog(ctx, s.Engine, start)
}

// ReportTo implements [stores.Reporter].
func (s *store) ReportTo(receive func(stores.Activity)) {
	s.sweeper.log.Background.ReportTo(receive)
	stores.ReportTo(s.Engine, receive)
}

// Kind names the engine, for observers.
func (s *store) Kind() string { return observe.KindOf(s.Engine) }
