package cache

import (
	"sync/atomic"
	"time"
)

// writeCounter tells a reader whether a write overlapped its read, as the counter of a
// seqlock does. What such a read returns may be out of date already, so it is not cached.
type writeCounter struct {
	// The high half counts the writes begun, and the low half those under way.
	state atomic.Uint64
	// unknownUntil is the uptime until which a write whose outcome is unknown may still be applied.
	unknownUntil atomic.Int64
}

const (
	oneBegun    = 1 << 32
	oneUnderWay = 1
)

func (c *writeCounter) begin() { c.state.Add(oneBegun + oneUnderWay) }

func (c *writeCounter) end() { c.state.Add(^uint64(oneUnderWay - 1)) } // subtracts oneUnderWay

// markUnknown has a write count as under way until a given uptime. It is called between begin and end.
func (c *writeCounter) markUnknown(until time.Duration) { c.unknownUntil.Store(int64(until)) }

// watch is the state of a writeCounter at one moment.
type watch struct {
	counter *writeCounter
	state   uint64
}

// watch returns the present state. idle is false if a write may be under way.
func (c *writeCounter) watch(now time.Duration) (w watch, idle bool) {
	state := c.state.Load()
	underWay := state % oneBegun
	return watch{counter: c, state: state}, underWay == 0 && int64(now) >= c.unknownUntil.Load()
}

// unchanged reports that no write has begun or ended since the watch was taken.
func (w watch) unchanged() bool { return w.counter.state.Load() == w.state }
