package redis

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/redis/rueidis"
)

const (
	// maxPending is how many requests may await their replies at once.
	maxPending = 256
	// maxAbandoned is how many of those may have lost their callers before no more are sent.
	maxAbandoned = 16
)

// backlog bounds the requests to one server. A request that its caller has left keeps
// a goroutine and its memory until it is answered or its connection breaks. So when a
// server stops answering, further calls wait here, where leaving costs nothing.
type backlog struct {
	pending chan struct{}

	mu        sync.Mutex
	abandoned int
	// drained is nil below maxAbandoned, and is closed on the way there.
	drained chan struct{}
}

func newBacklog() *backlog { return &backlog{pending: make(chan struct{}, maxPending)} }

// await returns what send does, or else the context's error as soon as it has one.
func (b *backlog) await(ctx context.Context, send func() ([]rueidis.RedisMessage, error)) ([]rueidis.RedisMessage, error) {
	if err := b.enter(ctx); err != nil {
		return nil, unsentError{err}
	}
	var request struct {
		replies []rueidis.RedisMessage
		err     error
		// settled is set by the reply or by the caller's leaving, whichever is first.
		settled atomic.Bool
	}
	done := make(chan struct{})
	go func() {
		request.replies, request.err = send()
		<-b.pending
		if request.settled.Swap(true) {
			b.addAbandoned(-1)
		}
		close(done)
	}()
	select {
	case <-done:
	case <-ctx.Done():
		if !request.settled.Swap(true) {
			b.addAbandoned(1)
			return nil, ctx.Err()
		}
	}
	return request.replies, request.err
}

// enter takes a place in b.pending unless it fails.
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
	// several is for requests to more than one primary, or to an unknown one.
	several *backlog
	bySlot  [slots]atomic.Pointer[backlog]

	mu     sync.Mutex
	byAddr map[string]*backlog
}

func newShardBacklogs() *shardBacklogs {
	return &shardBacklogs{several: newBacklog(), byAddr: map[string]*backlog{}}
}

// assign notes that the primary at addr has the slots from first to last.
func (s *shardBacklogs) assign(addr string, first, last int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byAddr[addr] == nil {
		s.byAddr[addr] = newBacklog()
	}
	b := s.byAddr[addr]
	for slot := first; slot <= min(last, slots-1); slot++ {
		s.bySlot[slot].Store(b)
	}
}

func (s *shardBacklogs) of(commands []command) *backlog {
	var only *backlog
	for _, cmd := range commands {
		b := s.bySlot[placeOf(cmd.route()).slot].Load()
		if b == nil || only != nil && b != only {
			return s.several
		}
		only = b
	}
	return only
}
