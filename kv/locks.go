package kv

import (
	"context"
	"errors"
	"time"

	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/mapper"
)

var (
	// ErrLocked says that TryLock found the lock held.
	ErrLocked = errors.New("the lock is held")
	// ErrLockLost says that a lock ended before Unlock, so that another may hold it.
	ErrLockLost = errors.New("the lock was lost")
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
	db           *mapper.DB
	records      *mapper.Collection[lockRecord, string]
	lease        time.Duration
	observations observations
	wakeups      wakeups
	// wakesWaiters is set only if no other process has the store. Otherwise the waiters
	// of one process could pass a lock around, and keep it from those that must poll.
	wakesWaiters bool
	// wallClock tells the time of day. Tests replace it with a wrong one.
	wallClock func() time.Time
}

const lockEntity = entity.Locks

// lockRecord is a lock as it is stored. It never expires and is never deleted, so
// that Token only grows.
type lockRecord struct {
	Name string `kv:"key"`
	// Holder is random for each acquisition, and empty while the lock is free.
	Holder string
	Token  int64
	Lease  time.Duration
	// Version grows with each write, which is how a waiter sees a renewal.
	Version int64 `kv:"version"`
	// Renewed is by the holder's clock. It only tells TryLock whether watching the
	// record is worth the wait.
	Renewed time.Time
}

// LockOption is a setting for OpenLocks.
type LockOption func(*Locks)

// Lease sets how long a lock outlasts a holder that has died, from 100
// milliseconds to a day. The default is 15 seconds. A shorter lease is lost
// sooner to a slow store. Processes need not agree: the holder's lease counts.
func Lease(d time.Duration) LockOption { return func(ls *Locks) { ls.lease = d } }

// OpenLocks returns the locks of a DB.
func OpenLocks(ctx context.Context, db *mapper.DB, opts ...LockOption) (*Locks, error) {
	ls := &Locks{db: db, lease: 15 * time.Second, wallClock: time.Now}
	for _, opt := range opts {
		opt(ls)
	}
	if ls.lease < 100*time.Millisecond || ls.lease > 24*time.Hour {
		return nil, errs.New(mapper.ErrInvalid, "the lease is %v: give one from 100ms to 24h", ls.lease)
	}
	records, err := mapper.Register[lockRecord, string](ctx, db, mapper.Tag("_", "entity="+lockEntity))
	if err != nil {
		return nil, err
	}
	ls.records = records
	ls.wakesWaiters = (*engine.DB)(db).Core().Capabilities.Owned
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
