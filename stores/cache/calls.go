package cache

import (
	"context"
	"sync/atomic"

	"github.com/kvmap/kvmap/stores"
)

// callCounter lets Close wait for the calls under way, since ristretto panics if it is closed
// during one. It waits on a channel and not on a lock, which would stop the clock of a test
// that uses testing/synctest.
type callCounter struct {
	count  atomic.Int64
	closed atomic.Bool
	left   chan struct{} // wakes close, and has room for one
}

// enter admits a call, which must then leave.
func (c *callCounter) enter(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c.count.Add(1)
	if c.closed.Load() {
		c.leave()
		return stores.Errorf(stores.ErrClosed, "the store is closed")
	}
	return nil
}

func (c *callCounter) leave() {
	c.count.Add(-1)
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
	for c.count.Load() > 0 {
		<-c.left
	}
	return true
}
