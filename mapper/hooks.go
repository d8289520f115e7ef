package mapper

import (
	"context"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/mem"
)

// OnWrite makes fn run inside each later write of the entity through this DB, by
// whichever collection or Go type, cascades and Saving included. Migrations and
// copies do not call it. old is nil for an insert, and next for a delete.
//
// fn runs once the call has written all its records, with the transaction's ctx,
// with which it can read and write. Its error or its panic undoes the write. Like
// the function of Update it may run again after a conflict, so give effects outside
// the DB to [AfterCommit].
//
// old and next are copies for fn alone: changes to them are not stored. They are as
// this collection reads them, so in a scope a record that is outside is nil, and fn
// is not called if both are. Hooks run in the order in which they were added. Those
// whose writes call further hooks may nest 64 deep, and beyond that are ErrInvalid.
//
// OnWrite is safe to call while writes run. It panics if fn is nil.
func (c *Collection[T, K]) OnWrite(fn func(ctx context.Context, old, next *T) error) {
	if fn == nil {
		panic("mapper: OnWrite needs a function, not nil")
	}
	c.records.OnWrite(c.with, func(ctx context.Context, old, next mem.Pointer) error {
		if c.err != nil {
			return c.err
		}
		return fn(ctx, mem.As[T](old), mem.As[T](next))
	})
}

// AfterCommit runs fn once, after the transaction of ctx has committed. It never runs
// for a run that lost a conflict, a nested Update that was undone, a failed commit or
// an unknown outcome. Outside a transaction it runs at once.
//
// Functions run in the order given, before the call that committed returns. The
// transaction is over by then, so fn may write, with a ctx from [Detach].
//
// If ctx is in transactions of several DBs, the innermost counts. A View holds fn back
// until it has succeeded, and then leaves it to the transaction around it, if any.
// AfterCommit panics if fn is nil.
func AfterCommit(ctx context.Context, fn func()) {
	if fn == nil {
		panic("mapper: AfterCommit needs a function, not nil")
	}
	core.AfterCommit(ctx, fn)
}

// Detach returns a ctx with the values, the deadline and the cancellation of ctx, which
// belongs to no transaction or View of any DB, and stays usable after those have ended.
//
// A write with it commits at once, and stays if the transaction fails or runs again.
// It must not change what that transaction has read.
func Detach(ctx context.Context) context.Context { return core.Detach(ctx) }
