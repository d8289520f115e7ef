// Package lock has named locks with leases, for package kv and for migrations. kv.Locks
// states what they promise.
package lock

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
)

var (
	// ErrLocked says that TryLock found the lock held.
	ErrLocked = errors.New("the lock is held")
	// ErrLockLost says that a lock ended before Unlock, so that another may hold it.
	ErrLockLost = errors.New("the lock was lost")
)

// Locks gives out named locks.
type Locks struct {
	db           *core.DB
	records      *engine.Collection
	lease        time.Duration
	observations observations
	wakeups      wakeups
	// wakesWaiters is set only if no other process has the store. Otherwise the waiters
	// of one process could pass a lock around, and keep it from those that must poll.
	wakesWaiters bool
	wallClock    func() time.Time
}

const lockEntity = entity.Locks

// lockRecord is a lock as it is stored. It never expires and is never deleted, so
// that Token only grows.
type lockRecord struct {
	Name string `kv:"key"`
	// Holder is unique to each acquisition, and empty while the lock is free.
	Holder string
	Token  int64
	Lease  time.Duration
	// Version grows with each write, which is how a waiter sees a renewal.
	Version int64 `kv:"version"`
	// Renewed is by the holder's clock. It only tells TryLock whether watching the
	// record is worth the wait.
	Renewed time.Time
}

// Settings adjust Open.
type Settings struct {
	// Lease is how long a lock outlasts a holder that has died.
	Lease time.Duration
	// WallClock tells the time of day. Tests replace it with a wrong one.
	WallClock func() time.Time
}

// Defaults returns the usual settings.
func Defaults() Settings { return Settings{Lease: 15 * time.Second, WallClock: time.Now} }

// Open returns the locks of a DB.
func Open(ctx context.Context, db *engine.DB, s Settings) (*Locks, error) {
	if s.Lease < 100*time.Millisecond || s.Lease > 24*time.Hour {
		return nil, errs.New(errs.ErrInvalid, "the lease is %v: give one from 100ms to 24h", s.Lease)
	}
	tags := map[string]string{"_": "entity=" + lockEntity}
	records, err := db.Register(ctx, reflect.TypeFor[lockRecord](), reflect.TypeFor[string](), tags)
	if err != nil {
		return nil, err
	}
	return &Locks{db: db.Core(), records: records, lease: s.Lease, wakesWaiters: db.Core().Capabilities.Owned, wallClock: s.WallClock}, nil
}
