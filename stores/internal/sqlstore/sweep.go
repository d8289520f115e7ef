package sqlstore

import (
	"context"
	"time"
)

// sweepBatch bounds how long a commit waits for the sweep.
const sweepBatch = 1000

// lastSweep bounds how long Close sweeps.
const lastSweep = time.Second

// sweepEvery deletes expired rows until ctx ends. What fails is left for the next
// round: the rows stay hidden, and callers meet the same error on their own calls.
func sweepEvery(ctx context.Context, engine Engine, interval time.Duration) {
	for tick := time.Tick(interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		sweep(ctx, engine)
	}
}

// sweep has the spaces take turns, so that one with a backlog does not starve the rest.
func sweep(ctx context.Context, engine Engine) {
	due, _ := engine.Spaces(ctx)
	for ; len(due) > 0 && ctx.Err() == nil; due = due[1:] {
		if n, err := engine.Sweep(ctx, due[0], sweepBatch); err == nil && n == sweepBatch {
			due = append(due, due[0])
		}
	}
}
