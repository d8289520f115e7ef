package lock

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/txn"
)

// Lock is a lock that was acquired. It renews itself until Unlock, or until it is
// lost.
type Lock struct {
	acquisition *acquisition
	ctx         context.Context // ends with the lock
	end         context.CancelCauseFunc
	renewer     sync.WaitGroup
	unlock      func() error // calls release once
	// failure is why the latest renewal failed, if it did.
	failure atomic.Pointer[error]
}

// startLock returns the Lock for an acquisition that succeeded, and starts to renew it.
func startLock(a *acquisition) *Lock {
	l := &Lock{acquisition: a}
	l.ctx, l.end = context.WithCancelCause(context.Background())
	l.unlock = sync.OnceValue(l.release)
	l.renewer.Go(l.renewUntilEnded)
	return l
}

// Token returns the fencing token.
func (l *Lock) Token() int64 { return l.acquisition.token }

// Context returns a context that ends with the lock.
func (l *Lock) Context() context.Context { return l.ctx }

// Run calls fn, with a context that also ends with the lock, and then Unlock.
func (l *Lock) Run(ctx context.Context, fn func(ctx context.Context) error) (err error) {
	defer func() { err = errors.Join(err, l.Unlock()) }()
	if l.ctx.Err() != nil {
		return context.Cause(l.ctx)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stop := context.AfterFunc(l.ctx, func() { cancel(context.Cause(l.ctx)) })
	defer stop()
	return fn(ctx)
}

// Unlock ends the lock's context and frees the lock. It returns ErrLockLost if that was lost first.
func (l *Lock) Unlock() error { return l.unlock() }

func (l *Lock) release() error {
	l.end(nil)
	l.renewer.Wait()
	err := l.acquisition.release()
	if cause := context.Cause(l.ctx); errors.Is(cause, ErrLockLost) {
		return cause
	}
	if errors.Is(err, errNotHolder) {
		return l.lostError(err)
	}
	return errs.InRecord(lockEntity, l.acquisition.name, err)
}

func (l *Lock) lostError(why error) error {
	return errs.InRecord(lockEntity, l.acquisition.name, fmt.Errorf("%w: %w", ErrLockLost, why))
}

// renewUntilEnded renews the lock four times in each lease, and more often while
// renewals fail.
func (l *Lock) renewUntilEnded() {
	a := l.acquisition
	// A timer of its own ends the lock on time, even if a call to the store hangs.
	expiry := time.AfterFunc(time.Until(a.deadline()), l.expire)
	defer expiry.Stop()
	next := a.writeSentAt.Add(a.lease / 4)
	for {
		if err := txn.Sleep(l.ctx, time.Until(next)); err != nil {
			return
		}
		err := a.renew(l.ctx)
		if meansLockLost(err) {
			l.end(l.lostError(err))
			return
		}
		if err != nil {
			if l.failure.Swap(&err) == nil && l.ctx.Err() == nil {
				a.db.Observers.Fail("renew", a.records.Name(), "a lock could not be renewed, and is lost if that lasts", err)
			}
			next = time.Now().Add(a.lease / 20)
			continue
		}
		l.failure.Store(nil)
		expiry.Reset(time.Until(a.deadline()))
		next = a.writeSentAt.Add(a.lease / 4)
	}
}

// meansLockLost reports whether a renewal failed in a way that no retry can mend.
// ErrSchema comes from a store that has lost its data, in which the lock is free.
func meansLockLost(err error) bool {
	return errors.Is(err, errNotHolder) || errors.Is(err, errs.ErrClosed) || errors.Is(err, errs.ErrSchema)
}

// expire ends a lock whose deadline has passed without a renewal.
func (l *Lock) expire() {
	why := fmt.Errorf("it was not renewed within its lease of %v", l.acquisition.lease)
	if failure := l.failure.Load(); failure != nil {
		why = fmt.Errorf("%w: %w", why, *failure)
	}
	l.end(l.lostError(why))
}
