package engine

import (
	"context"
	"time"

	"github.com/kvmap/kvmap/internal/observe"
)

// Observers returns those of the collection's DB, or nil.
func (c *Collection) Observers() *observe.Hub { return c.db.Observers }

// Observe is [observe.Hub.Do] for a call on the collection.
func (c *Collection) Observe(ctx context.Context, op string, fn func(context.Context) (int, error)) (int, error) {
	if c.db.Observers == nil {
		return fn(ctx)
	}
	return c.db.Observers.Do(ctx, op, c.Name(), fn)
}

// deliver yields a change, as a call if there are observers.
func (c *Collection) deliver(ctx context.Context, change Change, committed time.Time, yield func(Change) bool) (more bool) {
	if c.db.Observers == nil {
		return yield(change)
	}
	e := observe.Event{Op: "change", Entity: c.Name(), Lag: max(0, time.Since(committed))}
	_, _ = c.db.Observers.Run(ctx, e, func(context.Context) (int, error) { // it has no error
		more = yield(change)
		return 1, nil
	})
	return more
}
