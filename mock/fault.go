package mock

import (
	"context"
	"slices"
	"time"

	"github.com/kvmap/kvmap/stores"
)

// Fault is an error or a delay that waits for its calls. Where several meet one
// call, the delays add up and the oldest error is returned. The other errors wait
// for the next call.
type Fault struct {
	rule     Rule
	phase    phase
	delay    time.Duration
	err      error
	conflict bool

	seen, struck int // guarded by the store's lock
}

// phase is the side of a call's effect on which a fault strikes.
type phase bool

const before, after phase = false, true

// Struck returns how many calls the fault has struck.
func (f *Fault) Struck() int {
	f.rule.store.mu.Lock()
	defer f.rule.store.mu.Unlock()
	return f.struck
}

// Remove spares the calls to come.
func (f *Fault) Remove() {
	s := f.rule.store
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = slices.DeleteFunc(s.faults, func(other *Fault) bool { return other == f })
}

// blow is what the faults of one phase do to a call.
type blow struct {
	delay time.Duration
	err   error
}

func (s *Store) strike(p phase, call Call, checks []stores.Check) blow {
	s.mu.Lock()
	defer s.mu.Unlock()
	var b blow
	for _, f := range s.faults {
		if f.phase != p || !f.rule.matches(call) || f.conflict && len(checks) == 0 {
			continue
		}
		f.seen++
		err := f.err
		if f.conflict {
			err = &stores.CheckError{Index: f.blame(checks)}
		}
		if f.seen <= f.rule.skip || f.struck >= f.rule.times || err != nil && b.err != nil {
			continue
		}
		f.struck++
		b.delay += f.delay
		if err != nil {
			b.err = err
		}
	}
	return b
}

// blame picks the check that another writer would most likely have broken.
func (f *Fault) blame(checks []stores.Check) int {
	covered := func(c stores.Check) bool { return f.rule.covers(c.Space) }
	reread := func(c stores.Check) bool {
		return covered(c) && (c.Kind == stores.Unchanged || c.Kind == stores.RangeUnchanged)
	}
	if i := slices.IndexFunc(checks, reread); i >= 0 {
		return i
	}
	return max(slices.IndexFunc(checks, covered), 0)
}

func (b blow) suffer(ctx context.Context) error {
	if b.delay > 0 {
		select {
		case <-time.After(b.delay):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return b.err
}
