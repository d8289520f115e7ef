// Package sqlstore is what the SQL drivers share: a store's life from Open to
// Close, the sweep of expired rows, and the settings that both take.
package sqlstore

import (
	"context"
	"sync"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// Engine is what a driver supplies. It is given only batches that it admits, no
// write when read-only, and no call once Close has begun.
type Engine interface {
	stores.Store
	// Sweep deletes up to limit expired rows of a space, and says how many.
	Sweep(ctx context.Context, space string, limit int) (int, error)
}

type store struct {
	engine      Engine
	readOnly    bool
	stopSweeper context.CancelFunc
	closing     sync.Once

	// Close holds mu only to set closed, so no call waits for it to finish.
	mu     sync.RWMutex
	closed bool
	calls  sync.WaitGroup
}

var (
	errClosed   = errs.New(stores.ErrClosed, "the store is closed")
	errReadOnly = errs.New(stores.ErrInvalid, "the store was opened read-only")
)

// New returns a store that owns the engine, and sweeps it unless it is read-only.
func New(engine Engine, opts stores.Options, sweepInterval time.Duration) stores.Store {
	ctx, cancel := context.WithCancel(context.Background())
	s := &store{engine: engine, readOnly: opts.ReadOnly, stopSweeper: cancel}
	if !opts.ReadOnly {
		s.calls.Go(func() { sweepEvery(ctx, engine, sweepInterval) })
	}
	return s
}

// enter admits a call, which must end with s.calls.Done.
func (s *store) enter(ctx context.Context, writes bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	switch {
	case s.closed:
		return errClosed
	case writes && s.readOnly:
		return errReadOnly
	}
	s.calls.Add(1)
	return nil
}

func (s *store) Capabilities() stores.Capabilities { return s.engine.Capabilities() }

func (s *store) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	if err := s.enter(ctx, false); err != nil {
		return err
	}
	defer s.calls.Done()
	return s.engine.Get(ctx, keys, visit)
}

func (s *store) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	if err := s.enter(ctx, false); err != nil {
		return nil, err
	}
	defer s.calls.Done()
	return s.engine.Scan(ctx, ranges, visit)
}

func (s *store) Count(ctx context.Context, r stores.Range) (int, error) {
	if err := s.enter(ctx, false); err != nil {
		return 0, err
	}
	defer s.calls.Done()
	return s.engine.Count(ctx, r)
}

func (s *store) Commit(ctx context.Context, b *stores.Batch) error {
	if err := s.enter(ctx, len(b.Writes) > 0); err != nil {
		return err
	}
	defer s.calls.Done()
	if err := s.Capabilities().Admit(b); err != nil || len(b.Checks)+len(b.Writes) == 0 {
		return err
	}
	return s.engine.Commit(ctx, b)
}

func (s *store) Spaces(ctx context.Context) ([]string, error) {
	if err := s.enter(ctx, false); err != nil {
		return nil, err
	}
	defer s.calls.Done()
	return s.engine.Spaces(ctx)
}

func (s *store) DropSpace(ctx context.Context, space string) error {
	if err := s.enter(ctx, true); err != nil {
		return err
	}
	defer s.calls.Done()
	if !ValidSpace(space) {
		return nil
	}
	return s.engine.DropSpace(ctx, space)
}

func (s *store) Close() (err error) {
	s.closing.Do(func() {
		s.mu.Lock()
		s.closed = true
		s.mu.Unlock()
		s.stopSweeper()
		s.calls.Wait()
		err = s.engine.Close()
	})
	return err
}
