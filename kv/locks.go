package kv

import (
	"context"
	"time"

	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/lock"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/mapper"
)

var (
	// ErrLocked says that TryLock found the lock held.
	ErrLocked = lock.ErrLocked
	// ErrLockLost says that a lock ended before Unlock, so that another may hold it.
	ErrLockLost = lock.ErrLockLost
)

// Locks gives out named locks, each to one holder at a time across all the
// processes that share a store. A lock is not reentrant, and waiters are served
// in no particular order.
//
// A holder renews its lock four times in each lease. If four fifths of a lease
// pass without a renewal, counted from before the last one was sent, it gives the
// lock up for lost. Another takes over only once it has itself seen the lock go
// unrenewed for a whole lease. Each measures on its own monotonic clock, so the
// time of day on any machine, the store's included, cannot make two holders.
//
// What a waiter has seen is kept in its Locks, so that calls with short deadlines
// add up to a lease. Open one Locks, and keep it.
//
// Every name that was ever locked keeps a small record, for its token.
type Locks struct {
	settings lock.Settings
	locks    *lock.Locks
}

// LockOption is a setting for OpenLocks.
type LockOption func(*Locks)

// Lease sets how long a lock outlasts a holder that has died, from 100
// milliseconds to a day. The default is 15 seconds. A shorter lease is lost
// sooner to a slow store. Processes need not agree: the holder's lease counts.
func Lease(d time.Duration) LockOption { return func(ls *Locks) { ls.settings.Lease = d } }

// OpenLocks returns the locks of a DB.
func OpenLocks(ctx context.Context, db *mapper.DB, opts ...LockOption) (_ *Locks, err error) {
	if db == nil || (*engine.DB)(db).Core() == nil {
		return nil, errs.New(mapper.ErrInvalid, "the DB is nil or was never opened: get one from Open or New")
	}
	ls := &Locks{settings: lock.Defaults()}
	for _, opt := range opts {
		opt(ls)
	}
	if ls.locks, err = lock.Open(ctx, (*engine.DB)(db), ls.settings); err != nil {
		return nil, err
	}
	return ls, nil
}

// Lock waits until it has the lock, ctx ends, or the store fails. The caller must
// call [Lock.Unlock] or [Lock.Run].
//
// ctx bounds only the wait. If it is a transaction's, the lock is still taken at
// once, and is no part of the transaction.
func (ls *Locks) Lock(ctx context.Context, name string) (*Lock, error) {
	return ls.acquire(ctx, name, true)
}

// TryLock is Lock, but returns [ErrLocked] instead of waiting for a live holder.
//
// It returns at once if the lock is free, or was renewed within a lease by the
// time of day. Otherwise the holder is dead or a clock is wrong, and TryLock
// watches to learn which: a renewal means ErrLocked, and after a lease without
// one it takes the lock. So a program that tries once and exits gets past a dead
// holder, provided that ctx allows it more than a lease.
func (ls *Locks) TryLock(ctx context.Context, name string) (*Lock, error) {
	return ls.acquire(ctx, name, false)
}

func (ls *Locks) acquire(ctx context.Context, name string, wait bool) (*Lock, error) {
	held, err := ls.locks.Acquire(ctx, name, wait)
	if err != nil {
		return nil, err
	}
	return &Lock{held}, nil
}
