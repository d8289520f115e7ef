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
	rule  Rule
	phase phase
	delay time.Duration
	err   error
	// conflict makes the error a *stores.CheckError for one of the commit's checks.
	conflict bool

	// These count calls, and are guarded by the store's lock.
	matched int
	struck  int
}

// phase says whether a fault strikes before or after its call takes effect.
type phase int

const (
	beforeCall phase = iota
	afterCall
)

// Struck returns how many calls the fault has struck.
func (f *Fault) Struck() int {
	f.rule.store.mu.Lock()
	defer f.rule.store.mu.Unlock()
	return f.struck
}

// Remove takes the fault off its store, so that it strikes no further calls.
func (f *Fault) Remove() {
	s := f.rule.store
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = slices.DeleteFunc(s.faults, func(other *Fault) bool { return other == f })
}

// effect is what the faults of one phase together do to a call.
type effect struct {
	delay time.Duration
	err   error
}

// triggerFaults counts a call against each fault that matches it, and returns the
// effect of those that are due.
func (s *Store) triggerFaults(p phase, call Call, checks []stores.Check) effect {
	s.mu.Lock()
	defer s.mu.Unlock()
	var total effect
	for _, f := range s.faults {
		if f.phase != p || !f.rule.matches(call) {
			continue
		}
		if f.conflict && len(checks) == 0 {
			continue
		}
		f.matched++
		if f.matched <= f.rule.skip || f.struck >= f.rule.times {
			continue
		}
		err := f.err
		if f.conflict {
			err = &stores.CheckError{Index: f.failedCheckIndex(checks)}
		}
		if err != nil && total.err != nil {
			continue // a call has one error, so this one waits for the next call
		}
		f.struck++
		total.delay += f.delay
		if err != nil {
			total.err = err
		}
	}
	return total
}

// failedCheckIndex picks the check that another writer would most likely have broken.
func (f *Fault) failedCheckIndex(checks []stores.Check) int {
	covered := func(c stores.Check) bool { return f.rule.covers(c.Space) }
	reread := func(c stores.Check) bool {
		return covered(c) && (c.Kind == stores.Unchanged || c.Kind == stores.RangeUnchanged)
	}
	if i := slices.IndexFunc(checks, reread); i >= 0 {
		return i
	}
	return max(slices.IndexFunc(checks, covered), 0)
}

// apply waits out the delay, and returns the error.
func (e effect) apply(ctx context.Context) error {
	if e.delay > 0 {
		select {
		case <-time.After(e.delay):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return e.err
}
