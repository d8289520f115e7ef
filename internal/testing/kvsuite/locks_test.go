package kvsuite_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
)

// turns notices two holders at once, and a token that does not grow.
type turns struct {
	mu    sync.Mutex
	last  *kv.Lock
	taken int
}

func (s *turns) begin(t *testing.T, lock *kv.Lock) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last != nil && (s.last.Context().Err() == nil || s.last.Token() >= lock.Token()) {
		t.Errorf("token %d was granted beside token %d, whose context has the error %v", lock.Token(), s.last.Token(), s.last.Context().Err())
	}
	s.last = lock
	s.taken++
}

func TestCallersTakeTurnsOnEveryStore(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		locks := must(kv.OpenLocks(t.Context(), db))(t)
		var s turns
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() {
				lock, err := locks.Lock(t.Context(), "job")
				if err == nil {
					s.begin(t, lock)
					time.Sleep(time.Millisecond)
					err = lock.Unlock()
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		callers.Wait()
		gives(s.last.Token(), nil)(t, 8)
	})
}

func TestTokenGrowsAcrossARestartOnEveryStore(t *testing.T) {
	teststores.All(t, func(t *testing.T, place *teststores.Place) {
		t.Parallel()
		const short = 2 * time.Second
		ctx := t.Context()
		db := newDB(t, place.Open(t))
		locks := must(kv.OpenLocks(ctx, db, kv.Lease(short)))(t)
		first := must(locks.TryLock(ctx, "job"))(t)
		waiting, cancel := context.WithTimeout(ctx, short*5/4)
		defer cancel()
		if _, err := locks.Lock(waiting, "job"); !errors.Is(err, context.DeadlineExceeded) || first.Context().Err() != nil {
			t.Fatalf("a lock that is renewed: the waiter got %v, and the holder %v", err, context.Cause(first.Context()))
		}
		ok(t, db.Close())

		locks = must(kv.OpenLocks(ctx, newDB(t, place.Open(t))))(t)
		second := must(locks.Lock(ctx, "job"))(t)
		fails(t, context.Cause(first.Context()), kv.ErrLockLost, "")
		gives(second.Token(), second.Unlock())(t, 2)
	})
}
