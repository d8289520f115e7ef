package engine

import (
	"context"
	"errors"
	"os"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/errs"
)

// maxTimeouts is how many of a call's records may go unanswered before the rest are
// skipped. Otherwise each record on a hung shard would wait for its own timeout.
const maxTimeouts = 32

// breaker serves the records of one call on a sharded store.
type breaker struct{ timeouts atomic.Int32 }

func (b *breaker) try(do func() error) error {
	if b.timeouts.Load() >= maxTimeouts {
		return errs.New(errs.ErrSkipped, "not tried, since %d other records got no answer", maxTimeouts)
	}
	err := do()
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, errs.ErrUnknownOutcome) {
		b.timeouts.Add(1)
	}
	return err
}
