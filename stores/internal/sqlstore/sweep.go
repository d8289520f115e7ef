package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

// sweepBatch is the most rows that one statement deletes, which bounds how long a commit waits for
// the sweep.
const sweepBatch = 1000

// closeSweepTimeout bounds how long Close sweeps.
const closeSweepTimeout = time.Second

// sweeper deletes an engine's expired rows. A failure is logged and left for the next round,
// since reads hide those rows anyway. One goroutine at a time may use a sweeper.
type sweeper struct {
	engine Engine
	log    expiry.SweepLog
}

// sweepEvery sweeps until ctx ends.
func (s *sweeper) sweepEvery(ctx context.Context, interval time.Duration) {
	tick := time.Tick(interval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		s.log.Report(ctx, s.sweepAll(ctx))
	}
}

// sweepBeforeClose sweeps the given spaces first, since there may be no time for all.
func (s *sweeper) sweepBeforeClose(first []string) {
	ctx, cancel := context.WithTimeout(context.Background(), closeSweepTimeout)
	defer cancel()
	if err := s.sweep(ctx, first); err != nil {
		s.log.Report(ctx, err)
		return
	}
	s.log.Report(ctx, s.sweepAll(ctx))
}

func (s *sweeper) sweepAll(ctx context.Context) error {
	spaces, err := s.engine.Spaces(ctx)
	if err != nil {
		return fmt.Errorf("list the spaces: %w", err)
	}
	return s.sweep(ctx, spaces)
}

// sweep deletes a batch from each space in turn until none has more, so that a space with a
// backlog or a fault does not starve the rest. It returns the first failure.
func (s *sweeper) sweep(ctx context.Context, queue []string) error {
	var failure error
	for len(queue) > 0 && ctx.Err() == nil {
		space := queue[0]
		queue = queue[1:]
		began := time.Now()
		deleted, err := s.engine.Sweep(ctx, space, sweepBatch)
		if deleted > 0 {
			s.log.Background.Report(stores.Activity{Op: "sweep", Start: began, Entries: deleted})
		}
		if err != nil && failure == nil {
			failure = fmt.Errorf("space %s: %w", space, err)
		}
		if errors.Is(err, stores.ErrUnsupported) { // the server would refuse the other spaces too
			break
		}
		if deleted == sweepBatch {
			queue = append(queue, space)
		}
	}
	return failure
}
