package embedded

import (
	"sync"
	"sync/atomic"
)

// stripes is how many counters a snapshot's readers are spread over, so that
// cores do not contend for one cache line.
const stripes = 32

// publisher holds the snapshot that new reads use, and releases each older one when its
// last read ends.
type publisher struct {
	newSnapshot func() (Snapshot, error)
	// current is nil when no snapshot is published. The next read then publishes one.
	current    atomic.Pointer[sharedSnapshot]
	lastStripe atomic.Uint32
	held       [stripes]heldSet
	// unreleased is read-locked once for each snapshot not yet released, so that close can wait for them.
	unreleased sync.RWMutex

	mu     sync.Mutex // orders the calls to newSnapshot, so that an older snapshot never replaces a newer
	closed bool
}

// sharedSnapshot is a snapshot with a count of the calls that are reading it. An idle
// reader is not counted, so it holds nothing of the engine's.
type sharedSnapshot struct {
	Snapshot
	unreleased *sync.RWMutex // the publisher's
	retired    atomic.Bool   // it is no longer published
	released   atomic.Bool
	calls      [stripes]struct {
		_ [60]byte // gives each counter a cache line
		atomic.Int32
	}
}

// nextStripe chooses the counter that a new reader will use.
func (p *publisher) nextStripe() uint32 { return p.lastStripe.Add(1) % stripes }

// acquire returns the published snapshot. The caller must leave it, with the same stripe.
func (p *publisher) acquire(stripe uint32) (*sharedSnapshot, error) {
	for {
		s := p.current.Load()
		if s == nil {
			if err := p.publishIfNone(); err != nil {
				return nil, err
			}
			continue
		}
		s.enter(stripe)
		if !s.retired.Load() {
			return s, nil
		}
		s.leave(stripe)
	}
}

func (p *publisher) publishIfNone() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return errClosed
	}
	if p.current.Load() != nil {
		return nil
	}
	return p.replace()
}

// Refresh makes the engine's latest state the one that new reads see. If that
// fails, they try again themselves and report the error.
func (p *publisher) Refresh() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	if err := p.replace(); err != nil {
		p.Release()
	}
}

// replace publishes a new snapshot. The caller holds p.mu.
func (p *publisher) replace() error {
	snapshot, err := p.newSnapshot()
	if err != nil {
		return err
	}
	p.unreleased.RLock()
	old := p.current.Swap(&sharedSnapshot{Snapshot: snapshot, unreleased: &p.unreleased})
	old.retire()
	return nil
}

// Release has the published snapshot released once its reads end.
func (p *publisher) Release() { p.current.Swap(nil).retire() }

// close ends the held snapshots, and returns once every snapshot is released.
func (p *publisher) close() {
	for i := range p.held {
		p.held[i].close()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.Release()
	p.unreleased.Lock()
}

// retire follows the end of a snapshot's publication. s may be nil.
func (s *sharedSnapshot) retire() {
	if s != nil {
		s.retired.Store(true)
		s.releaseIfIdle()
	}
}

func (s *sharedSnapshot) enter(stripe uint32) { s.calls[stripe].Add(1) }

func (s *sharedSnapshot) leave(stripe uint32) {
	s.calls[stripe].Add(-1)
	if s.retired.Load() {
		s.releaseIfIdle()
	}
}

// releaseIfIdle is for a retired snapshot. A call that is counted after its stripe
// was looked at finds the snapshot retired, and leaves without reading.
func (s *sharedSnapshot) releaseIfIdle() {
	for i := range s.calls {
		if s.calls[i].Load() != 0 {
			return
		}
	}
	if s.released.CompareAndSwap(false, true) {
		s.Release()
		s.unreleased.RUnlock()
	}
}
