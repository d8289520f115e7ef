// Package merge lets concurrent single gets share a request to a server.
//
// Nobody waits for company. A get that finds a free lane is sent at once, from
// its caller's goroutine. Those that find none form the next request, which
// leaves when a lane is free. A request takes no get once it is sent, so no
// answer is older than its question.
package merge

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/kvmap/kvmap/stores"
)

const (
	// lanes is how many requests may be under way before gets are merged. With
	// one, two callers on a slow network would each wait for the other.
	lanes = 3
	// maxKeys is the size at which a request leaves without waiting for a lane.
	maxKeys = 512
	// patience is how long requests may hold every lane before they count as hung.
	patience = 100 * time.Millisecond
)

// Fetch is a driver's own [stores.Store.Get]. It is given each key once, is
// called concurrently, and must return soon after its context ends. The context
// of a merged request has no deadline, and ends when its last caller has left.
type Fetch func(ctx context.Context, keys []stores.Key, visit func(i int, e stores.Entry) error) error

// Getter is the Get of a store. It is safe for concurrent use.
type Getter struct {
	fetch Fetch
	sent  sync.WaitGroup

	mu   sync.Mutex
	busy int // lanes taken in this era
	// era grows when hung requests are written off, so that they free no lane.
	era  uint64
	next *request
}

// New returns a Getter that reads through fetch.
func New(fetch Fetch) *Getter { return &Getter{fetch: fetch} }

// Get is [stores.Store.Get], for a store that is open. Only a get of one key is
// merged with others. An entry can have a stamp that only a repeat asked for.
func (g *Getter) Get(ctx context.Context, keys []stores.Key, visit func(i int, e stores.Entry) error) error {
	if err := ctx.Err(); err != nil || len(keys) == 0 {
		return err
	}
	if len(keys) > 1 {
		return fetchDistinct(ctx, g.fetch, keys, visit)
	}
	r, place, era := g.enter(keys[0])
	if r == nil {
		defer g.release(era)
		return g.fetch(ctx, keys, visit)
	}
	select {
	case <-r.done:
	case <-ctx.Done():
		g.leave(r)
		return ctx.Err()
	}
	switch {
	case r.err == nil && r.answers[place].found:
		return visit(0, r.answers[place].Entry)
	case r.err == nil || len(r.keys) == 1 || errors.Is(r.err, context.DeadlineExceeded):
		return r.err
	}
	// The fault may lie with another caller's key.
	return g.fetch(ctx, keys, visit)
}

// Wait returns once the requests that their callers abandoned have ended. A
// store calls it in Close, after its last Get has returned.
func (g *Getter) Wait() { g.sent.Wait() }

// enter takes a lane in the returned era, or else a place in the next request.
func (g *Getter) enter(key stores.Key) (r *request, place int, era uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.busy < lanes {
		g.busy++
		return nil, 0, g.era
	}
	if g.next == nil {
		g.next = g.newRequest()
	}
	r = g.next
	place = r.add(key)
	if len(r.keys) == maxKeys {
		g.send()
	}
	return r, place, 0
}

func (g *Getter) newRequest() *request {
	r := &request{done: make(chan struct{})}
	r.stalled = time.AfterFunc(patience, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.next == r {
			g.era = g.era + 1
			g.busy = 0
			g.send()
		}
	})
	return r
}

func (g *Getter) release(era uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if era != g.era {
		return
	}
	g.busy--
	if g.busy < lanes && g.next != nil {
		g.send()
	}
}

// send starts the next request on a goroutine of its own, so that it depends
// on none of its callers. It is for the holder of g.mu.
func (g *Getter) send() {
	r := g.next
	era := g.era
	g.next = nil
	g.busy = g.busy + 1
	r.stalled.Stop()
	var ctx context.Context
	ctx, r.cancel = context.WithCancel(context.Background())
	g.sent.Go(func() {
		defer r.cancel()
		r.run(ctx, g.fetch)
		g.release(era)
		close(r.done)
	})
}

// leave ends a request that nobody waits for any more.
func (g *Getter) leave(r *request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	r.callers--
	switch {
	case r.callers > 0:
	case r == g.next:
		r.stalled.Stop()
		g.next = nil
	default:
		r.cancel()
	}
}
