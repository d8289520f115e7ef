package embedded

import (
	"context"

	"github.com/kvmap/kvmap/stores"
)

// TestHooks lets the tests in package embeddedsuite see and steer a store's inner workings.
// Its methods are not on Store, because each driver's public type would inherit them.
type TestHooks struct{ store *Store }

// HooksOf returns the hooks of a driver's store, which must embed a *Store.
func HooksOf(driver stores.Store) TestHooks {
	return driver.(interface{ testHooks() TestHooks }).testHooks()
}

func (s *Store) testHooks() TestHooks { return TestHooks{s} }

// SweepAll removes every expired entry now.
func (h TestHooks) SweepAll() {
	s := h.store
	s.writer.Lock()
	defer s.writer.Unlock()
	s.sweepAll()
}

// Held returns how many entries a space has in the engine, expired or not.
func (h TestHooks) Held(space string) (n int, err error) {
	s := h.store
	err = s.read(context.Background(), func(r *reader) error {
		for key, _ := r.cursor.Seek(space, nil, nil, false); key != nil; key, _ = r.cursor.Next() {
			n++
		}
		return nil
	})
	return n, err
}

// Committing returns how many commits are under way.
func (h TestHooks) Committing() int { return int(h.store.committing.Load()) }

// Pause holds up the writer. If the function it returns is given a space, that
// is dropped before any waiting commit is applied.
func (h TestHooks) Pause() (resume func(drop string) error) {
	s := h.store
	s.writer.Lock()
	return func(drop string) error {
		defer s.writer.Unlock()
		if drop == "" {
			return nil
		}
		return s.drop(drop)
	}
}
