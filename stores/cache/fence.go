package cache

import (
	"sync/atomic"
	"time"
)

// fence tells a reader whether a write overlapped its read.
type fence struct {
	// The high half counts the writes begun, and the low half those under way.
	state atomic.Uint64
	// Until this uptime, a write whose outcome is unknown may still arrive.
	doubtUntil atomic.Int64
}

const oneBegun, oneUnderWay = 1 << 32, 1

func (f *fence) begin() { f.state.Add(oneBegun + oneUnderWay) }

func (f *fence) end() { f.state.Add(^uint64(oneUnderWay - 1)) }

// doubt is called between begin and end.
func (f *fence) doubt(until time.Duration) { f.doubtUntil.Store(int64(until)) }

// watch is the state of a fence at one moment.
type watch struct {
	fence *fence
	state uint64
}

// watch reports false if a write may be under way.
func (f *fence) watch(now time.Duration) (watch, bool) {
	state := f.state.Load()
	return watch{f, state}, state%oneBegun == 0 && int64(now) >= f.doubtUntil.Load()
}

// quiet reports that no write has begun since the watch did.
func (w watch) quiet() bool { return w.fence.state.Load() == w.state }
