package join

import (
	"context"
	"slices"
	"strings"
)

// loadObserved is load as a call of its own, for a DB that has observers.
func (l *level) loadObserved(ctx context.Context, op string) error {
	target := l.jobs[0].link.Target
	observers := target.Handle.DB().Observers
	if observers == nil {
		return l.load(ctx)
	}
	_, err := observers.Do(ctx, op, target.Name(), func(ctx context.Context) (int, error) {
		var steps []string
		for _, j := range l.jobs {
			step := j.link.Target.Name() + ": get by key"
			if j.link.IsBackref() {
				step = j.link.Target.Name() + ": find by reference"
			}
			if !slices.Contains(steps, step) {
				steps = append(steps, step)
			}
		}
		observers.Current(ctx).SetPlan(strings.Join(steps, " + "))
		err := l.load(ctx)
		delivered := 0
		for _, j := range l.jobs {
			delivered += j.delivered
		}
		return delivered, err
	})
	return err
}
