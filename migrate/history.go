package migrate

import (
	"context"
	"slices"
	"time"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/migration"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/mapper"
)

// applied is a record of the history, which is an entity so that copies and exports carry it.
type applied struct {
	Number int `kv:"key"`
	Name   string
	At     time.Time
}

func openHistory(ctx context.Context, db *mapper.DB) (*mapper.Collection[applied, int], error) {
	return mapper.Register[applied, int](ctx, db, mapper.Tag("_", "entity="+entity.History))
}

// readHistory registers nothing in a store without a history, which may be read-only.
func readHistory(ctx context.Context, db *mapper.DB) ([]*applied, error) {
	has, err := migration.HasHistory(ctx, coreOf(db))
	if err != nil || !has {
		return nil, err
	}
	history, err := openHistory(ctx, db)
	if err != nil {
		return nil, err
	}
	return history.Where().List(ctx)
}

// StepStatus is what a store says of one step.
type StepStatus struct {
	Name string
	// Applied is when the step finished, or zero if it has not.
	Applied time.Time
	// Started says that the step has made some of its changes, and not all.
	Started bool
}

// Status returns the steps that the store has had, a later program's included,
// and then the given ones that it has not. It changes nothing.
func Status(ctx context.Context, db *mapper.DB, steps []Step) (status []StepStatus, err error) {
	if err := checkArguments(db, steps); err != nil {
		return nil, err
	}
	history, err := readHistory(ctx, db)
	if err != nil {
		return nil, err
	}
	for i, done := range history {
		if i < len(steps) && steps[i].Name != done.Name {
			return nil, errs.New(errs.ErrSchema, "the store's step %d is %q, and this program's is %q: "+
				"keep released steps in their order, and add new ones at the end", i+1, done.Name, steps[i].Name)
		}
		status = append(status, StepStatus{Name: done.Name, Applied: done.At})
	}
	if len(history) >= len(steps) {
		return status, nil
	}
	started, err := migration.UnfinishedStep(ctx, coreOf(db))
	if err != nil {
		return nil, err
	}
	for _, step := range steps[len(history):] {
		status = append(status, StepStatus{Name: step.Name, Started: step.Name == started})
	}
	return status, nil
}

func checkArguments(db *mapper.DB, steps []Step) error {
	if db == nil {
		return errs.New(errs.ErrInvalid, "the DB is nil")
	}
	for i, step := range steps {
		repeated := slices.ContainsFunc(steps[:i], func(earlier Step) bool { return earlier.Name == step.Name })
		if step.Name == "" || step.Run == nil || repeated {
			return errs.New(errs.ErrInvalid, "step %d (%q) needs a name of its own and a function", i+1, step.Name)
		}
	}
	return nil
}

// pendingSteps returns the end of steps, which the store has not had.
func pendingSteps(ctx context.Context, db *mapper.DB, steps []Step) ([]Step, error) {
	status, err := Status(ctx, db, steps)
	if err != nil {
		return nil, err
	}
	first := slices.IndexFunc(status, func(s StepStatus) bool { return s.Applied.IsZero() })
	if first < 0 {
		return nil, nil
	}
	return steps[first:], nil
}
