// Package merge lets concurrent single-key gets share a request to the engine. Where
// each request is a round trip, that multiplies the gets that a busy program can make.
//
// A driver writes a [Fetch] that reads a list of keys, and makes a [Getter] of it with
// [New]. Its Get method calls [Getter.Get], and its Close method calls [Getter.Wait]
// before it closes the connection.
//
// # When gets are merged
//
// A get is never delayed in the hope that others arrive. While fewer than three requests
// are in flight, it is sent at once from its caller's goroutine, and allocates nothing.
// Otherwise it joins the next request. That is sent when one in flight ends, when it has
// 512 keys, or after 100 ms. A request takes no more gets once it is sent, so every get
// sees the commits that returned before it began.
//
// A get of several keys is a request of its own, in which each key appears once.
//
// # Failures
//
// A caller whose context ends returns at once, and the request goes on for the others. If
// a merged request fails other than by a timeout, each of its gets is tried again alone,
// so that one damaged entry fails only the caller that asked for it.
package merge

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/kvmap/kvmap/stores"
)

const (
	// maxInFlight is how many requests may be under way before gets are merged. With
	// one, two callers on a slow network would each wait for the other.
	maxInFlight = 3
	// maxKeys is the size at which a request is sent without waiting for another to end.
	maxKeys = 512
	// maxWait is how long a request waits to be sent. Those in flight then count as hung.
	maxWait = 100 * time.Millisecond
)

// Fetch is a driver's own [stores.Store.Get]. It is given each key once, is
// called concurrently, and must return soon after its context ends. The context
// of a merged request has no deadline, and ends when its last caller has left.
type Fetch func(ctx context.Context, keys []stores.Key, visit func(i int, e stores.Entry) error) error

// Getter is the Get of a store. It is safe for concurrent use.
type Getter struct {
	fetch   Fetch
	running sync.WaitGroup // the goroutines of merged requests

	mu       sync.Mutex
	inFlight int // the requests of this epoch that are under way
	// epoch grows when the requests in flight count as hung. Those of an earlier
	// epoch are not part of inFlight, so they do not lower it when they end.
	epoch uint64
	next  *request // the one that gets are joining, or nil
}

// New returns a Getter that reads through fetch.
func New(fetch Fetch) *Getter { return &Getter{fetch: fetch} }

// Get is [stores.Store.Get], for a store that is open. An entry can have a stamp that
// its key did not ask for, if a repeat of the key did.
func (g *Getter) Get(ctx context.Context, keys []stores.Key, visit func(i int, e stores.Entry) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if len(keys) == 0 {
		return nil
	}
	if len(keys) > 1 {
		return fetchDistinct(ctx, g.fetch, keys, visit)
	}

	r, index, epoch := g.startOrJoin(keys[0])
	if r == nil {
		defer g.finish(epoch)
		return g.fetch(ctx, keys, visit)
	}
	select {
	case <-r.done:
	case <-ctx.Done():
		g.leave(r)
		return ctx.Err()
	}
	if r.err != nil {
		if len(r.keys) == 1 || errors.Is(r.err, context.DeadlineExceeded) {
			return r.err
		}
		// The fault may lie with another caller's key.
		return g.fetch(ctx, keys, visit)
	}
	if !r.results[index].found {
		return nil
	}
	return visit(0, r.results[index].entry)
}

// Wait returns once the requests that their callers abandoned have ended. A
// store calls it in Close, after its last Get has returned.
func (g *Getter) Wait() { g.running.Wait() }

// startOrJoin adds key to the next request, and returns that and the key's index in it.
// If the request is nil, the caller fetches the key itself, and then calls finish with the epoch.
func (g *Getter) startOrJoin(key stores.Key) (r *request, index int, epoch uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.inFlight < maxInFlight {
		g.inFlight++
		return nil, 0, g.epoch
	}
	if g.next == nil {
		g.next = g.newRequest()
	}
	r = g.next
	index = r.join(key)
	if len(r.keys) == maxKeys {
		g.sendNext()
	}
	return r, index, 0
}

// newRequest returns a request that sends itself if it is still waiting after maxWait.
func (g *Getter) newRequest() *request {
	r := &request{done: make(chan struct{})}
	r.waitTimer = time.AfterFunc(maxWait, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.next == r {
			g.epoch++
			g.inFlight = 0
			g.sendNext()
		}
	})
	return r
}

// finish records the end of a request that began in epoch, and sends the next if there is room.
func (g *Getter) finish(epoch uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if epoch != g.epoch {
		return
	}
	g.inFlight--
	if g.inFlight < maxInFlight && g.next != nil {
		g.sendNext()
	}
}

// sendNext starts the next request on a goroutine of its own, so that it depends
// on none of its callers. The caller holds g.mu.
func (g *Getter) sendNext() {
	r := g.next
	epoch := g.epoch
	g.next = nil
	g.inFlight++
	r.waitTimer.Stop()
	ctx, cancel := context.WithCancel(context.Background())
	r.cancel = cancel
	g.running.Go(func() {
		defer cancel()
		r.run(ctx, g.fetch)
		g.finish(epoch)
		close(r.done)
	})
}

// leave takes a caller off a request, and ends the request if that was the last.
func (g *Getter) leave(r *request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	r.callers--
	if r.callers > 0 {
		return
	}
	if r == g.next {
		r.waitTimer.Stop()
		g.next = nil
		return
	}
	r.cancel()
}
