package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

// mishap is a way for a call to go wrong that the store's contract allows.
type mishap string

const (
	failsBefore  mishap = "fails before it takes effect"
	failsAfter   mishap = "fails after it takes effect"
	outageBefore mishap = "fails before it takes effect, and so do the rest"
	outageAfter  mishap = "fails after it takes effect, and the rest fail"
	cancelBefore mishap = "is cancelled as it starts"
	cancelAfter  mishap = "succeeds as it is cancelled"
	failsMidway  mishap = "fails half way"
	neverArrives mishap = "has an unknown outcome, and never arrives"
	arrivesLate  mishap = "has an unknown outcome, and arrives after the next call"
	conflicts    mishap = "fails a check"
)

// call is what matters of a call to the store.
type call struct {
	op             mock.Op
	writes, checks bool
}

// mishaps returns those that can befall the call, the two plainest first.
func (c call) mishaps() []mishap {
	all := []mishap{failsBefore, failsAfter, outageBefore, outageAfter, cancelBefore, cancelAfter}
	if c.op == mock.Get || c.op == mock.Scan || c.op == mock.DropSpace {
		all = append(all, failsMidway)
	}
	if c.writes {
		all = append(all, neverArrives, arrivesLate)
	}
	if c.checks {
		all = append(all, conflicts)
	}
	return all
}

// blow is a mishap for one call, which is counted from 0.
type blow struct {
	call int
	mishap
}

func (b blow) String() string { return fmt.Sprintf("call %d %s", b.call, b.mishap) }

// saboteur is a store that deals blows. Unlike the mock's faults, they fall on
// bookkeeping too, and on any store.
type saboteur struct {
	stores.Store
	caps  stores.Capabilities
	blows []blow
	// reached, if set, gets the callers of each call.
	reached *callers

	mu    sync.Mutex
	calls []call
	// spell is nil between attempts, when calls are neither counted nor struck.
	*spell
}

// spell is what the saboteur has done during one attempt at an operation.
type spell struct {
	cancel         context.CancelFunc
	struck, outage bool
	// doubted has the commits whose outcome it has called unknown.
	doubted  []*stores.Batch
	onTheWay []*stores.Batch
}

func (s *saboteur) begin(cancel context.CancelFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spell = &spell{cancel: cancel}
}

func (s *saboteur) end() *spell {
	s.deliver()
	s.mu.Lock()
	defer s.mu.Unlock()
	ended := s.spell
	s.spell = nil
	return ended
}

// deliver applies the commits that were held up, if their checks still hold.
func (s *saboteur) deliver() {
	s.mu.Lock()
	var late []*stores.Batch
	if s.spell != nil {
		late = s.onTheWay
		s.onTheWay = nil
	}
	s.mu.Unlock()
	for _, b := range late {
		_ = s.Store.Commit(context.Background(), b)
	}
}

// fate counts a call, and returns its mishap, if any.
func (s *saboteur) fate(c call) (m mishap) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spell == nil {
		return ""
	}
	if s.outage {
		return failsBefore
	}
	if s.reached != nil {
		s.reached.addStack()
	}
	if i := slices.IndexFunc(s.blows, func(b blow) bool { return b.call == len(s.calls) }); i >= 0 {
		// Calls that are made at once come in any order.
		m = s.blows[i].mishap
		if !slices.Contains(c.mishaps(), m) {
			m = failsAfter
		}
		s.struck = true
		s.outage = m == outageBefore || m == outageAfter
	}
	s.calls = append(s.calls, c)
	return m
}

// serve performs a call as its mishap allows.
func (s *saboteur) serve(m mishap, perform func() error) error {
	defer s.deliver()
	switch m {
	case failsBefore, outageBefore:
		return mock.ErrInjected
	case failsAfter, outageAfter, failsMidway:
		_ = perform()
		return mock.ErrInjected
	case cancelBefore:
		s.cancel()
	case cancelAfter:
		defer s.cancel()
	}
	return perform()
}

func (s *saboteur) Capabilities() stores.Capabilities { return s.caps }

// Close leaves the store open, for the next DB.
func (s *saboteur) Close() error { return nil }

func (s *saboteur) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	m := s.fate(call{op: mock.Get})
	if m == failsMidway {
		keys = keys[:len(keys)/2]
	}
	return s.serve(m, func() error { return s.Store.Get(ctx, keys, visit) })
}

func (s *saboteur) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) (scanned []stores.Scanned, err error) {
	m := s.fate(call{op: mock.Scan})
	if m == failsMidway {
		ranges = slices.Clone(ranges[:(len(ranges)+1)/2])
		last := &ranges[len(ranges)-1]
		n, _ := s.Store.Count(ctx, *last) // at worst the scan ends sooner
		last.Limit = max(n/2, 1)
	}
	return answer(s, m, func() ([]stores.Scanned, error) { return s.Store.Scan(ctx, ranges, visit) })
}

func (s *saboteur) Count(ctx context.Context, r stores.Range) (int, error) {
	return answer(s, s.fate(call{op: mock.Count}), func() (int, error) { return s.Store.Count(ctx, r) })
}

func (s *saboteur) Spaces(ctx context.Context) ([]string, error) {
	return answer(s, s.fate(call{op: mock.Spaces}), func() ([]string, error) { return s.Store.Spaces(ctx) })
}

func answer[T any](s *saboteur, m mishap, perform func() (T, error)) (result T, err error) {
	var found T
	err = s.serve(m, func() (err error) { found, err = perform(); return err })
	if err == nil {
		result = found
	}
	return result, err
}

func (s *saboteur) DropSpace(ctx context.Context, space string) error {
	m := s.fate(call{op: mock.DropSpace})
	return s.serve(m, func() error {
		if m != failsMidway {
			return s.Store.DropSpace(ctx, space)
		}
		entries, err := entriesOf(ctx, s.Store, space)
		for i := 0; i < len(entries) && err == nil; i += 2 {
			err = s.Store.Commit(ctx, &stores.Batch{Writes: []stores.Write{{Space: space, Key: entries[i].Key, Delete: true}}})
		}
		return err
	})
}

func (s *saboteur) Commit(ctx context.Context, b *stores.Batch) error {
	if err := s.caps.Admit(b); err != nil {
		return err
	}
	m := s.fate(call{op: mock.Commit, writes: len(b.Writes) > 0, checks: len(b.Checks) > 0})
	switch m {
	case conflicts:
		return &stores.CheckError{Index: len(b.Checks) - 1}
	case neverArrives, arrivesLate:
		return s.doubt(b, m)
	}
	err := s.serve(m, func() error { return s.Store.Commit(ctx, b) })
	if len(b.Writes) > 0 && (m == failsAfter || m == outageAfter) {
		return s.doubt(b, m)
	}
	return err
}

func (s *saboteur) doubt(b *stores.Batch, m mishap) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	b = teststores.CloneBatch(b)
	s.doubted = append(s.doubted, b)
	if m == arrivesLate {
		s.onTheWay = append(s.onTheWay, b)
	}
	return errors.Join(stores.ErrUnknownOutcome, mock.ErrInjected)
}
