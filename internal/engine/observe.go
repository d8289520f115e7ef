package engine

import (
	"context"
	"time"

	"github.com/kvmap/kvmap/internal/engine/related"
	"github.com/kvmap/kvmap/internal/observe"
	"github.com/kvmap/kvmap/internal/query"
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

// notePlan gives the plan to the observed call of ctx, if there is one. across may be nil.
func (q *Query) notePlan(ctx context.Context, plan *query.Plan, across *related.Query) {
	call := q.Collection.db.Observers.Current(ctx)
	if call == nil {
		return
	}
	text := plan.Explain()
	if across != nil {
		if whole, err := across.Explain(); err == nil {
			text = whole
		}
	}
	call.SetPlan(text, plan.ScansAllRecords())
}

// planToNote is notePlan for a query that is planned elsewhere, which reports any error.
func (q *Query) planToNote(ctx context.Context, r *reader) {
	call := q.Collection.db.Observers.Current(ctx)
	if call == nil {
		return
	}
	var plan query.Plan
	if err := r.Schema.Queries.PlanInto(&plan, q.Spec); err == nil {
		q.notePlan(ctx, &plan, nil)
	} else if text, err := q.explain(ctx); err == nil {
		call.SetPlan(text, false)
	}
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
