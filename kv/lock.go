package kv

import (
	"context"

	"github.com/kvmap/kvmap/internal/engine/lock"
)

// Lock is a lock that was acquired. It renews itself until Unlock, or until it is
// lost.
type Lock struct{ held *lock.Lock }

// Token returns the fencing token, which is 1 for the first holder of a name and
// greater for each later one.
//
// A process that is paused or suspended can lose its lock and act before it
// notices. To be safe from that, send the token with each write, and have the
// receiver refuse one below the greatest that it has seen.
func (l *Lock) Token() int64 { return l.held.Token() }

// Context returns a context that ends with the lock. If the lock was lost,
// [context.Cause] matches [ErrLockLost] and says why. It derives from no other
// context; [Lock.Run] gives one that does.
func (l *Lock) Context() context.Context { return l.held.Context() }

// Run calls fn and then Unlock, also after a panic, and returns the errors of
// both. The context of fn ends when ctx or the lock does, with the same cause.
func (l *Lock) Run(ctx context.Context, fn func(ctx context.Context) error) error {
	return l.held.Run(ctx, fn)
}

// Unlock ends the lock's context and frees the lock, unless another holds it by
// now. It returns [ErrLockLost] if the lock was lost first. After any other error
// the lock frees itself, a lease later. Further calls give the same result.
//
// Unlock takes no context, so that work which was cancelled still frees its lock.
// It waits for the store for at most a lease.
func (l *Lock) Unlock() error { return l.held.Unlock() }
