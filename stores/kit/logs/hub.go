package logs

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kvmap/kvmap/stores"
)

var errClosed = stores.Errorf(stores.ErrClosed, "the store is closed")

// Hub wakes the followers of one store's logs. Waking never blocks, and is one atomic load
// while there are no followers. The zero Hub is ready, and is safe for concurrent use.
type Hub struct {
	// Listen, if set before first use, learns of other processes' appends and wakes their logs.
	// It runs on its own goroutine from when there is a follower, and must go on until ctx ends,
	// which is when there is none. Calls do not overlap. Whenever it may have missed an
	// append, as at its start and after it has reconnected, it must call WakeAll.
	Listen func(ctx context.Context)

	// count is the number of subscriptions. It changes under mu.
	count atomic.Int32

	mu            sync.Mutex
	subscriptions map[string][]*Subscription // by log
	closed        bool
	stopListening context.CancelFunc
	// listened is closed when the latest call of Listen has returned.
	listened chan struct{}
}

// Subscription is one follower's place in a [Hub].
type Subscription struct {
	hub *Hub
	log string
	// woken keeps a wake-up that comes while the follower is not waiting.
	woken chan struct{}
}

// Follow is [stores.LogFollower.FollowLog] for a numbered log that is read from s.
func (h *Hub) Follow(ctx context.Context, s stores.Store, start stores.LogStart) iter.Seq2[stores.LogEntry, error] {
	return func(yield func(stores.LogEntry, error) bool) {
		subscription := h.Subscribe(start.Log)
		defer subscription.Close()
		stores.FollowNumberedLog(ctx, s, start, subscription.Wait)(yield)
	}
}

// Subscribe is for a follower that does not use Follow. It must subscribe before it first
// reads the log, and close the result.
func (h *Hub) Subscribe(log string) *Subscription {
	s := &Subscription{hub: h, log: log, woken: make(chan struct{}, 1)}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		close(s.woken)
		return s
	}
	if h.subscriptions == nil {
		h.subscriptions = map[string][]*Subscription{}
	}
	h.subscriptions[log] = append(h.subscriptions[log], s)
	if h.count.Add(1) == 1 && h.Listen != nil {
		h.startListening()
	}
	return s
}

// startListening calls Listen once its previous call has returned. The caller holds h.mu.
func (h *Hub) startListening() {
	ctx, cancel := context.WithCancel(context.Background())
	previous := h.listened
	listened := make(chan struct{})
	h.stopListening = cancel
	h.listened = listened
	go func() {
		defer close(listened)
		if previous != nil {
			<-previous
		}
		if ctx.Err() == nil {
			h.Listen(ctx)
		}
	}()
}

// Wait returns nil once the log has been woken since Subscribe, or since Wait last returned.
// Otherwise it returns the error of ctx, or [stores.ErrClosed] once the hub is closed.
func (s *Subscription) Wait(ctx context.Context) error {
	select {
	case _, open := <-s.woken:
		if !open {
			return errClosed
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close ends the subscription. A second Close does nothing.
func (s *Subscription) Close() {
	h := s.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	ofLog := h.subscriptions[s.log]
	i := slices.Index(ofLog, s)
	if i < 0 {
		return
	}
	if len(ofLog) == 1 {
		delete(h.subscriptions, s.log)
	} else {
		h.subscriptions[s.log] = slices.Delete(ofLog, i, i+1)
	}
	if h.count.Add(-1) == 0 && h.stopListening != nil {
		h.stopListening()
	}
}

// Wake makes the followers of a log read it again.
func (h *Hub) Wake(log string) {
	if h.count.Load() == 0 {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	wake(h.subscriptions[log])
}

// WakeAppended wakes the log of each append.
func (h *Hub) WakeAppended(appends []stores.Append) {
	for i := range appends {
		if i == 0 || appends[i].Log != appends[i-1].Log {
			h.Wake(appends[i].Log)
		}
	}
}

// WakeAll wakes every log.
func (h *Hub) WakeAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, ofLog := range h.subscriptions {
		wake(ofLog)
	}
}

func wake(subscriptions []*Subscription) {
	for _, s := range subscriptions {
		select {
		case s.woken <- struct{}{}:
		default:
		}
	}
}

// Logs lists, in order, the logs that have followers.
func (h *Hub) Logs() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Sorted(maps.Keys(h.subscriptions))
}

// Close ends every Wait, now and later. It waits for Listen to return, but not for followers.
func (h *Hub) Close() {
	h.mu.Lock()
	h.closed = true
	for _, ofLog := range h.subscriptions {
		for _, s := range ofLog {
			close(s.woken)
		}
	}
	h.subscriptions = nil
	h.count.Store(0)
	stop := h.stopListening
	listened := h.listened
	h.mu.Unlock()
	if stop != nil {
		stop()
		<-listened
	}
}
