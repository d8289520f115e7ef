package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

// faultKind is a way for a call to go wrong that the store's contract allows.
type faultKind string

const (
	failsBefore  faultKind = "fails before it takes effect"
	failsAfter   faultKind = "fails after it takes effect"
	outageBefore faultKind = "fails before it takes effect, and so do the rest"
	outageAfter  faultKind = "fails after it takes effect, and the rest fail"
	cancelBefore faultKind = "is cancelled as it starts"
	cancelAfter  faultKind = "succeeds as it is cancelled"
	failsMidway  faultKind = "fails half way"
	neverArrives faultKind = "has an unknown outcome, and never arrives"
	arrivesLate  faultKind = "has an unknown outcome, and arrives after the next call"
	conflicts    faultKind = "fails a check"
)

// call is what matters of a call to the store.
type call struct {
	op             mock.Op
	writes, checks bool
}

// faultKinds returns those that the call can have, the two simplest first.
func (c call) faultKinds() []faultKind {
	all := []faultKind{failsBefore, failsAfter, outageBefore, outageAfter, cancelBefore, cancelAfter}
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

// fault is a kind of fault for one call, which is counted from 0.
type fault struct {
	call int
	faultKind
}

func (b fault) String() string { return fmt.Sprintf("call %d %s", b.call, b.faultKind) }

// faultyStore is a store that injects faults. Unlike the mock's, they also affect
// the mapper's bookkeeping, and work over any store.
type faultyStore struct {
	stores.Store
	caps   stores.Capabilities
	faults []fault
	// snapshots says whether it passes on those of the store.
	snapshots bool
	// reached, if set, gets the callers of each call.
	reached *callers

	mu    sync.Mutex
	calls []call
	// injections is nil between attempts, when calls are neither counted nor failed.
	*injections
}

// injections is what a faultyStore has done during one attempt at an operation.
type injections struct {
	cancel context.CancelFunc
	// faulted says that a fault was injected, and outage that all further calls fail.
	faulted, outage bool
	// unknownCommits has the commits whose outcome it has called unknown.
	unknownCommits []*stores.Batch
	// delayed has those of them that are still to be applied.
	delayed []*stores.Batch
}

func (s *faultyStore) begin(cancel context.CancelFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.injections = &injections{cancel: cancel}
}

func (s *faultyStore) end() *injections {
	s.deliver()
	s.mu.Lock()
	defer s.mu.Unlock()
	ended := s.injections
	s.injections = nil
	return ended
}

// deliver applies the commits that were held up, if their checks still hold.
func (s *faultyStore) deliver() {
	s.mu.Lock()
	var late []*stores.Batch
	if s.injections != nil {
		late = s.delayed
		s.delayed = nil
	}
	s.mu.Unlock()
	for _, b := range late {
		_ = s.Store.Commit(context.Background(), b)
	}
}

// nextFault counts a call, and returns its fault, if any.
func (s *faultyStore) nextFault(c call) (m faultKind) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.injections == nil {
		return ""
	}
	if s.outage {
		return failsBefore
	}
	if s.reached != nil {
		s.reached.addStack()
	}
	if i := slices.IndexFunc(s.faults, func(b fault) bool { return b.call == len(s.calls) }); i >= 0 {
		// Calls that are made at once come in any order.
		m = s.faults[i].faultKind
		if !slices.Contains(c.faultKinds(), m) {
			m = failsAfter
		}
		s.faulted = true
		s.outage = m == outageBefore || m == outageAfter
	}
	s.calls = append(s.calls, c)
	return m
}

// serve performs a call as far as its fault allows.
func (s *faultyStore) serve(m faultKind, perform func() error) error {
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

func (s *faultyStore) Capabilities() stores.Capabilities { return s.caps }

// Close leaves the store open, for the next DB.
func (s *faultyStore) Close() error { return nil }

func (s *faultyStore) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	return s.getFrom(ctx, s.Store, keys, visit)
}

func (s *faultyStore) getFrom(ctx context.Context, from txn.Reader, keys []stores.Key, visit func(int, stores.Entry) error) error {
	m := s.nextFault(call{op: mock.Get})
	if m == failsMidway {
		keys = keys[:len(keys)/2]
	}
	return s.serve(m, func() error { return from.Get(ctx, keys, visit) })
}

func (s *faultyStore) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	return s.scanFrom(ctx, s.Store, ranges, visit)
}

func (s *faultyStore) scanFrom(
	ctx context.Context, from txn.Reader, ranges []stores.Range, visit func(int, stores.Entry) (bool, error),
) ([]stores.Scanned, error) {
	m := s.nextFault(call{op: mock.Scan})
	if m == failsMidway {
		ranges = slices.Clone(ranges[:(len(ranges)+1)/2])
		last := &ranges[len(ranges)-1]
		n, _ := from.Count(ctx, *last) // at worst the scan ends sooner
		last.Limit = max(n/2, 1)
	}
	return answer(s, m, func() ([]stores.Scanned, error) { return from.Scan(ctx, ranges, visit) })
}

func (s *faultyStore) Count(ctx context.Context, r stores.Range) (int, error) {
	return s.countFrom(ctx, s.Store, r)
}

func (s *faultyStore) countFrom(ctx context.Context, from txn.Reader, r stores.Range) (int, error) {
	return answer(s, s.nextFault(call{op: mock.Count}), func() (int, error) { return from.Count(ctx, r) })
}

func (s *faultyStore) Spaces(ctx context.Context) ([]string, error) {
	return answer(s, s.nextFault(call{op: mock.Spaces}), func() ([]string, error) { return s.Store.Spaces(ctx) })
}

// answer is serve for a call with a result.
func answer[T any](s *faultyStore, m faultKind, perform func() (T, error)) (T, error) {
	var result T
	err := s.serve(m, func() (err error) {
		result, err = perform()
		return err
	})
	if err != nil {
		var none T
		return none, err
	}
	return result, nil
}

func (s *faultyStore) DropSpace(ctx context.Context, space string) error {
	m := s.nextFault(call{op: mock.DropSpace})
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

func (s *faultyStore) Commit(ctx context.Context, b *stores.Batch) error {
	if err := s.caps.Admit(b); err != nil {
		return err
	}
	m := s.nextFault(call{op: mock.Commit, writes: len(b.Writes) > 0, checks: len(b.Checks) > 0})
	switch m {
	case conflicts:
		return &stores.CheckError{Index: len(b.Checks) - 1}
	case neverArrives, arrivesLate:
		return s.reportUnknown(b, m)
	}
	err := s.serve(m, func() error { return s.Store.Commit(ctx, b) })
	if len(b.Writes) > 0 && (m == failsAfter || m == outageAfter) {
		return s.reportUnknown(b, m)
	}
	return err
}

func (s *faultyStore) reportUnknown(b *stores.Batch, m faultKind) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	b = teststores.CloneBatch(b)
	s.unknownCommits = append(s.unknownCommits, b)
	if m == arrivesLate {
		s.delayed = append(s.delayed, b)
	}
	return errors.Join(stores.ErrUnknownOutcome, mock.ErrInjected)
}
