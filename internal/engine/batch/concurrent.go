package batch

import (
	"context"
	"errors"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/errs"
)

// maxConcurrent is how many records of one call are under way on an unordered store.
const maxConcurrent = 64

// Concurrently calls do for each number below n, many at once. That may run the
// application's code, so a panic or a Goexit is passed on to the caller, once all
// calls have ended.
func Concurrently(n int, do func(i int)) {
	var next atomic.Int64
	// aborted has the first panic's value, which is nil for a Goexit.
	var aborted atomic.Pointer[any]
	work := func() {
		returned := false
		defer func() {
			if !returned {
				cause := recover()
				aborted.CompareAndSwap(nil, &cause)
			}
		}()
		for aborted.Load() == nil {
			i := int(next.Add(1)) - 1
			if i >= n {
				break
			}
			do(i)
		}
		returned = true
	}
	var workers sync.WaitGroup
	for range min(n, maxConcurrent) {
		workers.Go(work)
	}
	workers.Wait()

	cause := aborted.Load()
	if cause == nil {
		return
	}
	if *cause == nil {
		runtime.Goexit()
	}
	panic(*cause)
}

// maxTimeouts is how many of a call's records may get no answer before the rest are skipped.
const maxTimeouts = 32

// Breaker is a circuit breaker for the records of one call on an unordered store.
// Without it, each record on a hung shard would wait for its own timeout.
type Breaker struct{ timeouts atomic.Int32 }

// Try calls do, or returns ErrSkipped if too many earlier calls have timed out.
func (b *Breaker) Try(do func() error) error {
	if b.timeouts.Load() >= maxTimeouts {
		return errs.New(errs.ErrSkipped, "not tried, since %d other records got no answer", maxTimeouts)
	}
	err := do()
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, errs.ErrUnknownOutcome) {
		b.timeouts.Add(1)
	}
	return err
}
