package mock

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"time"
)

// ErrInjected is the error of a fault that was given none.
var ErrInjected = errors.New("mock: injected failure")

// Rule chooses the calls that a fault strikes. It is an immutable value, and does
// nothing until Fail, FailAfter, Delay, DelayAfter or Conflict is called on it.
type Rule struct {
	store       *Store
	ops         []Op   // empty for any
	space       string // empty for any
	bookkeeping bool
	skip        int // matching calls to let pass first
	times       int // calls to strike after those
}

// On chooses the next call to one of ops, or to any method if none is given.
func (s *Store) On(ops ...Op) Rule { return Rule{store: s, ops: slices.Clone(ops), times: 1} }

// In keeps to calls that touch a space. The name of an entity covers its indexes
// too, and a bookkeeping space may be named.
func (r Rule) In(space string) Rule {
	r.space = space
	return r
}

// WithBookkeeping includes the calls that touch only bookkeeping.
func (r Rule) WithBookkeeping() Rule {
	r.bookkeeping = true
	return r
}

// Nth starts at the nth such call from now, counting from 1.
func (r Rule) Nth(n int) Rule {
	r.skip = n - 1
	return r
}

// Times strikes n calls instead of one.
func (r Rule) Times(n int) Rule {
	r.times = n
	return r
}

// Always strikes every call, until [Fault.Remove].
func (r Rule) Always() Rule { return r.Times(math.MaxInt) }

// Fail makes the call return err, or [ErrInjected] for nil, without taking effect.
func (r Rule) Fail(err error) *Fault {
	return r.install(&Fault{phase: beforeCall, err: cmp.Or(err, ErrInjected)})
}

// FailAfter lets the call take effect and then fails it, as when a reply is lost.
// The error of a commit with writes matches both err and stores.ErrUnknownOutcome.
// Calls that fail anyway are not counted.
func (r Rule) FailAfter(err error) *Fault {
	return r.install(&Fault{phase: afterCall, err: cmp.Or(err, ErrInjected)})
}

// Delay holds the call for d before it takes effect. If its context ends
// meanwhile, it returns that error and has no effect.
func (r Rule) Delay(d time.Duration) *Fault { return r.install(&Fault{phase: beforeCall, delay: d}) }

// DelayAfter holds the call for d once it has taken effect. If its context ends
// meanwhile, it fails with that error, as under FailAfter.
func (r Rule) DelayAfter(d time.Duration) *Fault {
	return r.install(&Fault{phase: afterCall, delay: d})
}

// Conflict makes a commit fail with a *stores.CheckError, as if another writer
// had come first. Only commits with checks are counted. It blames the first check
// that something read is unchanged, or else the first check, preferring those in
// the spaces of the rule to the rest.
func (r Rule) Conflict() *Fault { return r.install(&Fault{phase: beforeCall, conflict: true}) }

func (r Rule) install(f *Fault) *Fault {
	f.rule = r
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	r.store.faults = append(r.store.faults, f)
	return f
}

func (r Rule) matches(call Call) bool {
	if call.Op == Snapshot {
		return slices.Contains(r.ops, Snapshot)
	}
	if len(r.ops) > 0 && !slices.Contains(r.ops, call.Op) {
		return false
	}
	if len(call.Spaces) == 0 {
		return r.space == ""
	}
	return slices.ContainsFunc(call.Spaces, r.covers)
}

// covers reports whether the rule applies to a space.
func (r Rule) covers(space string) bool {
	if r.space == "" {
		return r.bookkeeping || !isBookkeeping(space)
	}
	return space == r.space || strings.HasPrefix(space, r.space+"$")
}
