package cache

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/kvmap/kvmap/stores"
)

// callCounter lets Close wait for the calls under way, since ristretto panics if it is closed
// during one. A single counter would be a cache line that every hit on every core writes to,
// so each core counts in a stripe of its own.
type callCounter struct {
	closed atomic.Bool
	// left wakes close. Waiting on a lock instead would stop the clock of a test that uses testing/synctest.
	left       chan struct{}
	byCore     sync.Pool // of *stripe: a pool hands a core what that core put back
	lastStripe atomic.Uint32
	stripes    [64]stripe
}

// stripe is one core's share of the counts.
type stripe struct {
	_            [128 - 3*8]byte // keeps neighbours out of the cache line
	calls        atomic.Int64    // under way
	hits, misses atomic.Uint64
}

func (c *callCounter) init() {
	c.left = make(chan struct{}, 1)
	c.byCore.New = func() any { return &c.stripes[c.lastStripe.Add(1)%uint32(len(c.stripes))] }
}

// enter admits a call, which must then leave with the stripe that it is given.
func (c *callCounter) enter(ctx context.Context) (*stripe, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s := c.byCore.Get().(*stripe)
	s.calls.Add(1)
	if c.closed.Load() {
		c.leave(s)
		return nil, stores.Errorf(stores.ErrClosed, "the store is closed")
	}
	return s, nil
}

func (c *callCounter) leave(s *stripe) {
	s.calls.Add(-1)
	c.byCore.Put(s)
	if c.closed.Load() {
		select {
		case c.left <- struct{}{}:
		default:
		}
	}
}

// close refuses new calls and waits for those under way. It reports false if it is not the first.
func (c *callCounter) close() bool {
	if c.closed.Swap(true) {
		return false
	}
	for i := range c.stripes {
		for c.stripes[i].calls.Load() > 0 {
			<-c.left
		}
	}
	return true
}
