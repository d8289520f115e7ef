// Package mock is an in-memory store for tests. It logs the calls made to it,
// and fails or delays them on request. It works under testing/synctest.
//
//	store := mock.NewStore()
//	db, err := mapper.New(ctx, store)
//	…
//	store.On(mock.Commit).Fail(errors.New("disk full")) // the next commit
//	store.Calls().Count(mock.Get)                       // how many bulk gets
//
// The mapper keeps an entity's records in a space with its name, such as users,
// and its indexes in users$1, users$2 and so on. Spaces that start with $ hold
// its bookkeeping. Calls that touch only those are left out of [Store.Calls] and
// spared by faults, unless asked for, so that a test sees the calls that it caused.
package mock

import (
	"context"
	"sync"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/logs"
	"github.com/kvmap/kvmap/stores/memory"
)

// Store is one handle on data in memory, with a call log and faults of its own.
// It is a [stores.Store], and safe for concurrent use.
type Store struct {
	data  stores.Store
	owned bool
	// followers is shared by the handles on data.
	followers *logs.Hub

	// active counts the calls under way. A WaitGroup, unlike a lock, lets
	// synctest's clock run while Close waits.
	active sync.WaitGroup

	mu     sync.Mutex
	closed bool
	log    Calls
	faults []*Fault
}

// NewStore returns an empty store, which claims to be owned by this process.
func NewStore() *Store { return &Store{data: memory.New(), owned: true, followers: new(logs.Hub)} }

// Reopen returns a new handle on the same data, as a restarted program would
// get. It has an empty log and no faults. s may be open or closed.
func (s *Store) Reopen() *Store { return &Store{data: s.data, owned: s.owned, followers: s.followers} }

// Shared is like Reopen, but the handle is not Owned, as a connection to a
// server is not. Give one to each of several programs.
func (s *Store) Shared() *Store { return &Store{data: s.data, followers: s.followers} }

// Capabilities implements [stores.Store].
func (s *Store) Capabilities() stores.Capabilities {
	c := s.data.Capabilities()
	c.Owned = s.owned
	return c
}

// Get implements [stores.Store].
func (s *Store) Get(ctx context.Context, keys []stores.Key, visit func(i int, e stores.Entry) error) error {
	return s.serve(ctx, getCall(keys), nil, func() error { return s.data.Get(ctx, keys, visit) })
}

// Scan implements [stores.Store].
func (s *Store) Scan(
	ctx context.Context, ranges []stores.Range, visit func(i int, e stores.Entry) (bool, error),
) ([]stores.Scanned, error) {
	return serveResult(ctx, s, scanCall(ranges), func() ([]stores.Scanned, error) { return s.data.Scan(ctx, ranges, visit) })
}

// Count implements [stores.Store].
func (s *Store) Count(ctx context.Context, r stores.Range) (int, error) {
	return serveResult(ctx, s, countCall(r), func() (int, error) { return s.data.Count(ctx, r) })
}

// Commit implements [stores.Store].
func (s *Store) Commit(ctx context.Context, b *stores.Batch) error {
	call := Call{Op: Commit, Keys: len(b.Writes)}
	for _, c := range b.Checks {
		call.addSpace(c.Space)
	}
	for _, w := range b.Writes {
		call.addSpace(w.Space)
	}
	return s.serve(ctx, call, b.Checks, func() error {
		if err := s.data.Commit(ctx, b); err != nil {
			return err
		}
		s.followers.WakeAppended(b.Appends)
		return nil
	})
}

// Spaces implements [stores.Store].
func (s *Store) Spaces(ctx context.Context) ([]string, error) {
	return serveResult(ctx, s, Call{Op: Spaces}, func() ([]string, error) { return s.data.Spaces(ctx) })
}

// DropSpace implements [stores.Store].
func (s *Store) DropSpace(ctx context.Context, space string) error {
	call := Call{Op: DropSpace, Spaces: []string{space}}
	return s.serve(ctx, call, nil, func() error {
		defer s.followers.Wake(space)
		return s.data.DropSpace(ctx, space)
	})
}

// Close closes this handle, once its calls have returned. The data stays, for
// other handles and for [Store.Reopen], and so does the log.
func (s *Store) Close() error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.followers.WakeAll() // those of this handle find it closed
	s.active.Wait()
	return nil
}

// serve logs a call and performs it, with the faults that strike before and after.
func (s *Store) serve(ctx context.Context, call Call, checks []stores.Check, perform func() error) error {
	if err := s.begin(ctx, call); err != nil {
		return err
	}
	defer s.active.Done()
	if err := s.triggerFaults(beforeCall, call, checks).apply(ctx); err != nil {
		return err
	}
	if err := perform(); err != nil {
		return err
	}
	err := s.triggerFaults(afterCall, call, checks).apply(ctx)
	if err != nil && call.Op == Commit && call.Keys > 0 {
		return errs.New(stores.ErrUnknownOutcome, "%v: %w", stores.ErrUnknownOutcome, err)
	}
	return err
}

// serveResult is serve for a call with a result.
func serveResult[T any](ctx context.Context, s *Store, call Call, perform func() (T, error)) (T, error) {
	var result, none T
	err := s.serve(ctx, call, nil, func() (err error) {
		result, err = perform()
		return err
	})
	if err != nil {
		return none, err
	}
	return result, nil
}

// begin logs a call and counts it as active, unless ctx is done or the store closed.
func (s *Store) begin(ctx context.Context, call Call) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errs.New(stores.ErrClosed, "the mock store is closed: Reopen gives a new handle on its data")
	}
	s.active.Add(1)
	s.log = append(s.log, call)
	return nil
}
