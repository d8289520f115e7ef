package mapper

import (
	"context"
	"iter"

	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/mem"
)

// Change is what one commit did to one record.
type Change[T, K any] struct {
	Key K
	// Old is nil for an insert, and New for a delete.
	Old, New *T
	// Cursor makes [Collection.Watch] go on after this change. It is safe in a URL.
	Cursor string
}

// Watch yields the changes after cursor, and then waits for more. "" is the oldest that is
// kept. The entity needs the tag changes.
//
// It gives the changes of every program once each, in commit order, with no gap. A
// transaction that writes a record several times makes one change, and expiry makes none.
// Relations, those of With too, are as they are when they are loaded. In a scope, a record
// that enters is an insert, and one that leaves is a delete.
//
// It reconnects while the store is unavailable. An error is its last result: that of ctx,
// ErrClosed, or [ErrTooOld] if the log no longer reaches back to the cursor or the records
// were replaced. Then list them again, and watch from their [Collection.Position]. A
// damaged cursor, another entity's, or a ctx of Update or View is ErrInvalid.
func (c *Collection[T, K]) Watch(ctx context.Context, cursor string) iter.Seq2[Change[T, K], error] {
	return func(yield func(Change[T, K], error) bool) {
		if c.err != nil {
			yield(Change[T, K]{}, c.err)
			return
		}
		stopped := false
		err := c.records.Watch(ctx, cursor, c.with, func(change engine.Change) bool {
			typed := Change[T, K]{Key: *mem.As[K](change.Key), Old: mem.As[T](change.Old), New: mem.As[T](change.New), Cursor: change.Cursor}
			stopped = !yield(typed, nil)
			return !stopped
		})
		if !stopped {
			yield(Change[T, K]{}, err)
		}
	}
}

// Position returns the cursor for the end of the entity's log. In a View, it is where that
// snapshot ends: list, then watch, and miss nothing. Inside Update it is ErrInvalid.
func (c *Collection[T, K]) Position(ctx context.Context) (string, error) {
	if c.err != nil {
		return "", c.err
	}
	var cursor string
	_, err := c.records.Observe(ctx, "position", func(ctx context.Context) (_ int, err error) {
		cursor, err = c.records.Position(ctx)
		return 0, err
	})
	return cursor, err
}
