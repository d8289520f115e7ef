package kv_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

const (
	lease = 15 * time.Second // the default
	poll  = 250 * time.Millisecond
	year  = 365 * 24 * time.Hour
)

// process is a program with its own connection to a store, its own cache, which
// would serve stale locks for ever, and its own clock.
type process struct {
	*kv.Locks
	db    *mapper.DB
	store *mock.Store
}

func bubble(t *testing.T, test func(t *testing.T, start func(...kv.LockOption) process)) {
	synctest.Test(t, func(t *testing.T) {
		server := mock.NewStore()
		test(t, func(opts ...kv.LockOption) process {
			store := server.Shared()
			db := newDB(t, store, mapper.Cache(1<<20, year))
			return process{must(kv.OpenLocks(t.Context(), db, opts...))(t), db, store}
		})
	})
}

// die takes the lock and is never heard from again.
func (p process) die(t *testing.T) {
	must(p.TryLock(t.Context(), "job"))(t)
	ok(t, p.db.Close())
}

// takes demands that a call gets the lock with a token within a poll of a time.
func takes(t *testing.T, call func(context.Context, string) (*kv.Lock, error), token int64, after time.Duration) *kv.Lock {
	t.Helper()
	start := time.Now()
	lock := must(call(t.Context(), "job"))(t)
	t.Cleanup(func() { _ = lock.Unlock() })
	if took := time.Since(start); lock.Token() != token || took < after || took > after+poll || lock.Context().Err() != nil {
		t.Fatalf("got token %d after %v, with %v; want %d after %v", lock.Token(), took, context.Cause(lock.Context()), token, after)
	}
	return lock
}

func refused(t *testing.T, p process, within time.Duration) {
	t.Helper()
	start := time.Now()
	fails(t, errorOf(p.TryLock(t.Context(), "job")), kv.ErrLocked, `"job"`)
	if took := time.Since(start); took > within {
		t.Fatalf("TryLock took %v to refuse, want at most %v", took, within)
	}
}

func TestLockRenewsItselfUntilUnlocked(t *testing.T) {
	bubble(t, func(t *testing.T, start func(...kv.LockOption) process) {
		a := start()
		b := start()
		lock := takes(t, a.TryLock, 1, 0)
		refused(t, a, 0)
		refused(t, b, 0)
		ok(t, must(b.TryLock(t.Context(), "another job"))(t).Unlock())

		time.AfterFunc(20*lease, func() { _ = lock.Unlock() })
		next := takes(t, b.Lock, 2, 20*lease)
		gives(context.Cause(lock.Context()), nil)(t, context.Canceled)
		ok(t, lock.Unlock())
		refused(t, a, 0)
		ok(t, next.Unlock())
		takes(t, start().TryLock, 3, 0)
	})
}

func TestClocksThatDisagreeMakeNoSecondHolder(t *testing.T) {
	for _, skew := range []time.Duration{-year, -lease, lease, year} {
		bubble(t, func(t *testing.T, start func(...kv.LockOption) process) {
			takes(t, start(kv.Skew(skew)).TryLock, 1, 0)
			hasty := start(kv.Lease(time.Second))
			for range 10 {
				refused(t, hasty, lease/4+poll)
				time.Sleep(lease / 3)
			}
			ctx, cancel := context.WithTimeout(t.Context(), 10*lease)
			defer cancel()
			fails(t, errorOf(hasty.Lock(ctx, "job")), context.DeadlineExceeded, "")
		})
	}
}

func TestOneTryByANewProcessGetsPastADeadHolder(t *testing.T) {
	for _, skew := range []time.Duration{0, -year, year} {
		bubble(t, func(t *testing.T, start func(...kv.LockOption) process) {
			start(kv.Skew(skew)).die(t)
			time.Sleep(time.Hour)
			takes(t, start(kv.Lease(time.Minute)).TryLock, 2, lease)
		})
	}
}

func TestShortCallsAddUpToALease(t *testing.T) {
	bubble(t, func(t *testing.T, start func(...kv.LockOption) process) {
		start().die(t)
		p := start()
		refused(t, p, 0)
		ctx, cancel := context.WithTimeout(t.Context(), lease-time.Second)
		defer cancel()
		fails(t, errorOf(p.Lock(ctx, "job")), context.DeadlineExceeded, "15s")
		takes(t, p.Lock, 2, time.Second)
	})
}

func TestHolderThatIsCutOffGivesUpBeforeAnotherTakesOver(t *testing.T) {
	for name, cut := range map[string]func(*mock.Store) *mock.Fault{
		"calls fail":       func(s *mock.Store) *mock.Fault { return s.On().Always().Fail(nil) },
		"calls hang":       func(s *mock.Store) *mock.Fault { return s.On().Always().Delay(time.Hour) },
		"answers are lost": func(s *mock.Store) *mock.Fault { return s.On(mock.Commit).Always().FailAfter(nil) },
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, start func(...kv.LockOption) process) {
				a := start()
				b := start()
				began := time.Now()
				a.store.On(mock.Commit).DelayAfter(2 * time.Second) // the lease runs from before this
				lock := takes(t, a.Lock, 1, 2*time.Second)
				fault := cut(a.store)
				refused(t, b, 0)
				<-lock.Context().Done()
				gives(time.Since(began), nil)(t, lease*4/5)
				fails(t, context.Cause(lock.Context()), kv.ErrLockLost, "not renewed")

				next := must(b.Lock(t.Context(), "job"))(t)
				if took := time.Since(began); took < lease || next.Token() != 2 {
					t.Errorf("taken over after %v with token %d", took, next.Token())
				}
				fault.Remove()
				fails(t, lock.Unlock(), kv.ErrLockLost, "not renewed")
				refused(t, a, 0)
				ok(t, next.Unlock())
			})
		})
	}
}

func TestSlowAnswerDoesNotProlongALease(t *testing.T) {
	bubble(t, func(t *testing.T, start func(...kv.LockOption) process) {
		p := start()
		began := time.Now()
		lock := takes(t, p.Lock, 1, 0)
		p.store.On(mock.Commit).DelayAfter(2 * time.Second)
		p.store.On(mock.Get).Nth(2).Always().Fail(nil)
		<-lock.Context().Done()
		gives(time.Since(began), nil)(t, lease/4+lease*4/5)
	})
}

func TestLockOutlivesABriefFault(t *testing.T) {
	bubble(t, func(t *testing.T, start func(...kv.LockOption) process) {
		p := start()
		lock := takes(t, p.Lock, 1, 0)
		for _, strike := range []func() *mock.Fault{
			func() *mock.Fault { return p.store.On().Times(5).Fail(nil) },
			func() *mock.Fault { return p.store.On(mock.Commit).Delay(time.Hour) },
			func() *mock.Fault { return p.store.On(mock.Commit).Times(2).FailAfter(nil) },
		} {
			fault := strike()
			time.Sleep(2 * lease)
			if fault.Struck() == 0 || lock.Context().Err() != nil {
				t.Fatalf("after %d faults: %v", fault.Struck(), context.Cause(lock.Context()))
			}
		}
		ok(t, lock.Unlock())
	})
}

func TestUnknownOutcomeIsSettledByReadingTheLock(t *testing.T) {
	bubble(t, func(t *testing.T, start func(...kv.LockOption) process) {
		p := start()
		for i, lose := range []func() *mock.Fault{
			func() *mock.Fault { return p.store.On(mock.Commit).FailAfter(nil) },
			func() *mock.Fault { return p.store.On(mock.Commit).Fail(mapper.ErrUnknownOutcome) },
		} {
			lose()
			lock := takes(t, p.TryLock, int64(i+1), 0)
			lose()
			ok(t, lock.Unlock())
		}
		takes(t, start().TryLock, 3, 0)
	})
}

func TestFailedAcquisitionLeavesTheLockFree(t *testing.T) {
	bubble(t, func(t *testing.T, start func(...kv.LockOption) process) {
		p := start()
		p.store.On().Fail(nil)
		fails(t, errorOf(p.Lock(t.Context(), "job")), mock.ErrInjected, "")

		p.store.On(mock.Commit).DelayAfter(time.Minute)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		fails(t, errorOf(p.Lock(ctx, "job")), context.DeadlineExceeded, "")
		synctest.Wait()

		p.store.On(mock.Commit).DelayAfter(lease)
		fails(t, errorOf(p.TryLock(t.Context(), "job")), kv.ErrLockLost, "longer lease")
		synctest.Wait()
		takes(t, start().TryLock, 3, 0)
	})
}

func TestLockIsLostAtOnceWhenItsRecordOrItsDBIsGone(t *testing.T) {
	bubble(t, func(t *testing.T, start func(...kv.LockOption) process) {
		a := start()
		b := start()
		first := takes(t, a.Lock, 1, 0)
		ok(t, a.store.DropSpace(t.Context(), "kv-locks"))
		second := takes(t, b.Lock, 1, 0)
		fails(t, first.Unlock(), kv.ErrLockLost, "another has taken it")
		refused(t, a, 0)

		ok(t, a.store.DropSpace(t.Context(), "kv-locks"))
		third := takes(t, a.Lock, 1, 0)
		ok(t, a.db.Close())
		time.Sleep(lease/4 + poll)
		fails(t, context.Cause(second.Context()), kv.ErrLockLost, "another has taken it")
		fails(t, context.Cause(third.Context()), mapper.ErrClosed, "the lock was lost")
	})
}

func TestLockIsNoPartOfItsCallersContext(t *testing.T) {
	bubble(t, func(t *testing.T, start func(...kv.LockOption) process) {
		a := start()
		b := start()
		var lock *kv.Lock
		ctx, cancel := context.WithCancel(t.Context())
		err := a.db.Update(ctx, func(ctx context.Context) error {
			lock = must(a.Lock(ctx, "job"))(t)
			refused(t, b, 0)
			return mock.ErrInjected
		})
		fails(t, err, mock.ErrInjected, "")
		cancel()
		time.Sleep(3 * lease)
		refused(t, b, 0)
		ok(t, lock.Unlock())
	})
}

func TestRunEndsWithItsContextOrTheLockAndAlwaysUnlocks(t *testing.T) {
	bubble(t, func(t *testing.T, start func(...kv.LockOption) process) {
		p := start()
		work := func(ctx context.Context) error { <-ctx.Done(); return context.Cause(ctx) }
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		fails(t, takes(t, p.TryLock, 1, 0).Run(ctx, work), context.DeadlineExceeded, "")

		func() {
			defer func() { gives(recover(), nil)(t, "in the job") }()
			_ = takes(t, p.TryLock, 2, 0).Run(t.Context(), func(context.Context) error { panic("in the job") })
		}()

		lock := takes(t, p.TryLock, 3, 0)
		fault := p.store.On().Always().Fail(nil)
		err := lock.Run(t.Context(), func(ctx context.Context) error {
			fails(t, work(ctx), kv.ErrLockLost, mock.ErrInjected.Error())
			fault.Remove()
			return nil
		})
		fails(t, err, kv.ErrLockLost, "")
		fails(t, lock.Run(t.Context(), func(context.Context) error { panic("ran without the lock") }), kv.ErrLockLost, "")
		takes(t, p.TryLock, 4, 0)
	})
}

func TestBadLockSettingsAreNamed(t *testing.T) {
	bubble(t, func(t *testing.T, start func(...kv.LockOption) process) {
		p := start()
		for _, d := range []time.Duration{0, -time.Second, time.Millisecond, kv.Forever} {
			fails(t, errorOf(kv.OpenLocks(t.Context(), p.db, kv.Lease(d))), mapper.ErrInvalid, "lease")
		}
		fails(t, errorOf(p.Lock(t.Context(), "")), mapper.ErrInvalid, "name is empty")
	})
}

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

func TestThereIsOneHolderUnderRandomFaultsAndClocks(t *testing.T) {
	for seed := range uint64(10) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			bubble(t, func(t *testing.T, start func(...kv.LockOption) process) {
				var s turns
				var running sync.WaitGroup
				for i := range uint64(4) {
					r := rand.New(rand.NewPCG(seed, i))
					p := start(kv.Skew(time.Duration(r.IntN(21)-10)*time.Second), kv.Lease(time.Duration(1+r.IntN(3))*time.Second))
					running.Go(func() { p.struggle(t, r, &s) })
				}
				running.Wait()
				time.Sleep(time.Minute) // for releases in the background
				if s.taken < 20 {
					t.Errorf("the lock was taken only %d times", s.taken)
				}
			})
		})
	}
}

func (p process) struggle(t *testing.T, r *rand.Rand, s *turns) {
	while := func() time.Duration { return time.Duration(r.IntN(4000)) * time.Millisecond }
	for range 20 {
		rule := p.store.On(mock.Get, mock.Commit).Nth(1 + r.IntN(8)).Times(1 + r.IntN(30))
		fault := []func() *mock.Fault{
			func() *mock.Fault { return rule.Fail(nil) }, func() *mock.Fault { return rule.FailAfter(nil) },
			func() *mock.Fault { return rule.Delay(while() / 4) }, func() *mock.Fault { return rule.DelayAfter(while() / 4) },
		}[r.IntN(4)]()
		acquire := []func(context.Context, string) (*kv.Lock, error){p.Lock, p.Lock, p.TryLock}[r.IntN(3)]
		if lock, err := acquire(t.Context(), "job"); err == nil {
			s.begin(t, lock)
			time.Sleep(2 * while())
			_ = lock.Unlock() // the fault may strike it
		}
		fault.Remove()
		time.Sleep(3 * while())
	}
}

func TestUnlockWakesAWaiterOnAStoreThatTheProcessOwns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const workers, hold = 8, time.Second
		locks := must(kv.OpenLocks(t.Context(), newDB(t, mock.NewStore())))(t)
		start := time.Now()
		var all sync.WaitGroup
		for range workers {
			all.Go(func() {
				lock, err := locks.Lock(t.Context(), "job")
				if err != nil {
					t.Error(err)
					return
				}
				time.Sleep(hold)
				if err := lock.Unlock(); err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
		if took := time.Since(start); took != workers*hold {
			t.Errorf("%d holds of %v took %v by the fake clock", workers, hold, took)
		}
	})
}
