package transport

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/redis/rueidis"
)

const (
	// maxPending is how many requests may await their replies at once.
	maxPending = 256
	// maxAbandoned is how many of those may be abandoned before no more are sent.
	maxAbandoned = 16
)

// backlog bounds the requests under way to one server. A request is abandoned when its caller's
// context ends, but it keeps a goroutine and its memory until it is answered or its connection
// breaks. So when a server stops answering, further calls wait here, where giving up costs nothing.
type backlog struct {
	pending chan struct{} // a semaphore, with an element for each request under way

	mu        sync.Mutex
	abandoned int
	// drained is nil while fewer than maxAbandoned requests are abandoned. Otherwise it is a channel
	// that is closed when their number falls below that again.
	drained chan struct{}
}

func newBacklog() *backlog { return &backlog{pending: make(chan struct{}, maxPending)} }

// await runs send on another goroutine and returns its result, or the context's error if that ends
// first.
func (b *backlog) await(ctx context.Context, send func() ([]rueidis.RedisMessage, error)) ([]rueidis.RedisMessage, error) {
	if err := b.enter(ctx); err != nil {
		return nil, unsentError{err}
	}
	var request struct {
		replies []rueidis.RedisMessage
		err     error
		// finished is set by the reply or by the end of the context, whichever comes first.
		finished atomic.Bool
	}
	done := make(chan struct{})
	go func() {
		request.replies, request.err = send()
		<-b.pending
		if request.finished.Swap(true) {
			b.addAbandoned(-1)
		}
		close(done)
	}()
	select {
	case <-done:
	case <-ctx.Done():
		if !request.finished.Swap(true) {
			b.addAbandoned(1)
			return nil, ctx.Err()
		}
	}
	return request.replies, request.err
}

// enter waits until a request may be sent. If it returns nil, the caller holds an element of
// b.pending.
func (b *backlog) enter(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case b.pending <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	b.mu.Lock()
	drained := b.drained
	b.mu.Unlock()
	if drained == nil {
		return nil
	}
	select {
	case <-drained:
		return nil
	case <-ctx.Done():
		<-b.pending
		return ctx.Err()
	}
}

func (b *backlog) addAbandoned(n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.abandoned += n
	switch {
	case b.abandoned >= maxAbandoned && b.drained == nil:
		b.drained = make(chan struct{})
	case b.abandoned < maxAbandoned && b.drained != nil:
		close(b.drained)
		b.drained = nil
	}
}

// shardBacklogs gives each primary of a cluster its own backlog, so that one which
// hangs does not hold up the calls to others.
type shardBacklogs struct {
	// shared is for requests to more than one primary, or to an unknown one.
	shared *backlog
	bySlot [SlotCount]atomic.Pointer[backlog]

	mu     sync.Mutex
	byAddr map[string]*backlog
}

func newShardBacklogs() *shardBacklogs {
	return &shardBacklogs{shared: newBacklog(), byAddr: map[string]*backlog{}}
}

// assign notes that the primary at addr has the slots from first to last.
func (s *shardBacklogs) assign(addr string, first, last int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byAddr[addr] == nil {
		s.byAddr[addr] = newBacklog()
	}
	b := s.byAddr[addr]
	for slot := first; slot <= min(last, SlotCount-1); slot++ {
		s.bySlot[slot].Store(b)
	}
}

// forCommands returns the backlog of the one primary that the commands go to, or else the shared
// one.
func (s *shardBacklogs) forCommands(commands []Command) *backlog {
	var only *backlog
	for _, cmd := range commands {
		b := s.bySlot[SlotOf(cmd.route())].Load()
		if b == nil || only != nil && b != only {
			return s.shared
		}
		only = b
	}
	return only
}
