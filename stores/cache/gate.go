package cache

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// gate counts the calls under way, since ristretto panics if it is closed during
// one. A single counter or lock would be a cache line that every hit on every
// core writes to, so each core counts in a lane of its own.
type gate struct {
	closed atomic.Bool
	left   chan struct{} // wakes close
	nearby sync.Pool     // of *lane: a pool hands a core what that core put back
	issued atomic.Uint32
	lanes  [64]lane
}

type lane struct {
	_            [128 - 3*8]byte // keeps neighbours out of the cache line
	calls        atomic.Int64
	hits, misses atomic.Uint64
}

func (g *gate) open() {
	g.left = make(chan struct{}, 1)
	g.nearby.New = func() any { return &g.lanes[g.issued.Add(1)%uint32(len(g.lanes))] }
}

// enter admits a call, which must then leave.
func (g *gate) enter(ctx context.Context) (*lane, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	l := g.nearby.Get().(*lane)
	l.calls.Add(1)
	if g.closed.Load() {
		g.leave(l)
		return nil, errs.New(stores.ErrClosed, "the store is closed")
	}
	return l, nil
}

func (g *gate) leave(l *lane) {
	l.calls.Add(-1)
	g.nearby.Put(l)
	if g.closed.Load() {
		select {
		case g.left <- struct{}{}:
		default:
		}
	}
}

// close waits for the calls under way. It reports false if it is not the first.
func (g *gate) close() bool {
	if g.closed.Swap(true) {
		return false
	}
	for i := range g.lanes {
		for g.lanes[i].calls.Load() > 0 {
			<-g.left
		}
	}
	return true
}
