package embedded

import (
	"sync"
	"sync/atomic"
)

// stripes is how many counters a snapshot's readers are spread over, so that
// cores do not contend for one cache line.
const stripes = 32

// publisher holds the snapshot that new reads use.
type publisher struct {
	take    func() (Snapshot, error)
	latest  atomic.Pointer[lease]
	stripe  atomic.Uint32
	pending sync.RWMutex // read-locked once for each snapshot not yet released

	mu     sync.Mutex // orders takes, so that an older snapshot never replaces a newer
	closed bool
}

// lease counts the calls that are reading a snapshot. An idle reader is not
// counted, so it holds nothing of the engine's.
type lease struct {
	snapshot          Snapshot
	pending           *sync.RWMutex
	retired, released atomic.Bool
	calls             [stripes]struct {
		_ [60]byte
		atomic.Int32
	}
}

func (p *publisher) nextStripe() uint32 { return p.stripe.Add(1) % stripes }

// acquire returns the latest snapshot, for the caller to leave.
func (p *publisher) acquire(stripe uint32) (*lease, error) {
	for {
		l := p.latest.Load()
		if l == nil {
			if err := p.refill(); err != nil {
				return nil, err
			}
			continue
		}
		l.calls[stripe].Add(1)
		if !l.retired.Load() {
			return l, nil
		}
		l.leave(stripe)
	}
}

func (p *publisher) refill() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.closed:
		return errClosed
	case p.latest.Load() != nil:
		return nil
	}
	return p.replace()
}

// publish makes the engine's latest state the one that new reads see. If that
// fails, they try again themselves and report the error.
func (p *publisher) publish() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.replace() != nil {
		p.withdraw()
	}
}

func (p *publisher) replace() error {
	snapshot, err := p.take()
	if err != nil {
		return err
	}
	p.pending.RLock()
	p.latest.Swap(&lease{snapshot: snapshot, pending: &p.pending}).retire()
	return nil
}

func (p *publisher) withdraw() { p.latest.Swap(nil).retire() }

// close returns once every snapshot is released.
func (p *publisher) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.withdraw()
	p.pending.Lock()
}

func (l *lease) retire() {
	if l != nil {
		l.retired.Store(true)
		l.releaseIfIdle()
	}
}

func (l *lease) leave(stripe uint32) {
	l.calls[stripe].Add(-1)
	if l.retired.Load() {
		l.releaseIfIdle()
	}
}

// releaseIfIdle is for a retired lease. A call that is counted after its stripe
// was looked at finds the lease retired, and leaves without reading.
func (l *lease) releaseIfIdle() {
	for i := range l.calls {
		if l.calls[i].Load() != 0 {
			return
		}
	}
	if l.released.CompareAndSwap(false, true) {
		l.snapshot.Release()
		l.pending.RUnlock()
	}
}
