package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/kvmap/kvmap/stores"
)

// sweepBatch bounds how long a commit waits for the sweep.
const sweepBatch = 1000

// lastSweep bounds how long Close sweeps.
const lastSweep = time.Second

// sweeper deletes an engine's expired rows. What fails is logged, and left for the
// next round: the rows stay hidden. It is for one goroutine at a time.
type sweeper struct {
	engine Engine
	// logged is the failure of the last round, which is not logged again while it lasts.
	logged string
}

// sweepEvery sweeps until ctx ends.
func (s *sweeper) sweepEvery(ctx context.Context, interval time.Duration) {
	for tick := time.Tick(interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		s.report(ctx, s.sweepAll(ctx))
	}
}

// sweepBriefly begins with the given spaces, since there may be no time for all.
func (s *sweeper) sweepBriefly(first []string) {
	ctx, cancel := context.WithTimeout(context.Background(), lastSweep)
	defer cancel()
	err := s.sweep(ctx, first)
	if err != nil {
		s.report(ctx, err)
		return
	}
	s.report(ctx, s.sweepAll(ctx))
}

func (s *sweeper) sweepAll(ctx context.Context) error {
	spaces, err := s.engine.Spaces(ctx)
	if err != nil {
		return fmt.Errorf("list the spaces: %w", err)
	}
	return s.sweep(ctx, spaces)
}

// sweep has the spaces take turns, so that one with a backlog or a fault does not
// starve the rest. It returns the first failure.
func (s *sweeper) sweep(ctx context.Context, due []string) (failure error) {
	for ; len(due) > 0 && ctx.Err() == nil; due = due[1:] {
		n, err := s.engine.Sweep(ctx, due[0], sweepBatch)
		if err != nil && failure == nil {
			failure = fmt.Errorf("space %s: %w", due[0], err)
		}
		if errors.Is(err, stores.ErrUnsupported) { // the fault is the server's, not the space's
			break
		}
		if n == sweepBatch {
			due = append(due, due[0])
		}
	}
	return failure
}

// report logs a round's failure, unless that is only the end of its context.
func (s *sweeper) report(ctx context.Context, err error) {
	if err == nil {
		s.logged = ""
		return
	}
	if errors.Is(err, ctx.Err()) || err.Error() == s.logged {
		return
	}
	s.logged = err.Error()
	slog.ErrorContext(ctx, "kvmap: expired entries could not be deleted", "error", err)
}
