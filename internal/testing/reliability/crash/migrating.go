package crash

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
)

// recordCount is how many records a migration or an index build goes through.
const recordCount = 3*scanLimit - 5

// item is a record as the migration starts. Each Transform adds a letter to its
// Trail, which shows one that was applied twice or not at all.
type item struct {
	_     struct{} `kv:"entity=items"`
	ID    int64    `kv:"key,auto"`
	Code  string   `kv:"unique"`
	Trail string
	Part  string
	Until time.Time `kv:"expires"`
}

type good struct {
	_     struct{} `kv:"entity=goods,codec=json"`
	ID    int64    `kv:"key,auto"`
	Code  string   `kv:"unique"`
	Trail string   `kv:"index"`
}

type renamedGood struct {
	_       struct{} `kv:"entity=goods,codec=json"`
	ID      int64    `kv:"key,auto"`
	Code    string   `kv:"unique"`
	History string   `kv:"index"`
}

type part struct {
	_    struct{} `kv:"entity=parts"`
	ID   int64    `kv:"key,auto"`
	Name string   `kv:"unique"`
	Good int64    `kv:"ref=goods,ondelete=cascade"`
}

// migrationScript makes the steps of the migration. They emit an event after each
// call of a helper such as Transform, and number those calls from 1.
type migrationScript struct {
	emit func(Event)
	// finished is the last helper that is known to be done, and so must not run again.
	finished int
}

func (s migrationScript) steps() []migrate.Step {
	return []migrate.Step{
		{Name: "fill", Run: s.fill},
		{Name: "mark", Run: s.mark},
		{Name: "rename", Run: func(ctx context.Context, m *migrate.Migration) error {
			return s.done(5, m.RenameField(ctx, "goods", "Trail", "History"))
		}},
	}
}

// done takes the result of a helper, and emits an event if it succeeded.
func (s migrationScript) done(helper int, err error) error {
	if err != nil {
		return err
	}
	s.emit(Event{Kind: done, N: helper})
	return nil
}

// checkNotFinished returns an error if a helper that is known to be done runs again.
func (s migrationScript) checkNotFinished(helper int) error {
	if helper <= s.finished {
		return fmt.Errorf("helper %d had been acknowledged, and is at work again", helper)
	}
	return nil
}

func (s migrationScript) fill(ctx context.Context, m *migrate.Migration) error {
	return s.done(1, m.Once(ctx, "fill", func(ctx context.Context) error {
		return errors.Join(insertItems(ctx, m.DB()), s.checkNotFinished(1))
	}))
}

func insertItems(ctx context.Context, db *mapper.DB) error {
	items, err := mapper.Register[item, int64](ctx, db)
	if err != nil {
		return err
	}
	for id := int64(1); id <= recordCount; id++ {
		err := items.Insert(ctx, &item{ID: id, Code: fmt.Sprint("c", id), Part: fmt.Sprint("p", id), Until: farFuture})
		if err != nil {
			return err
		}
	}
	return nil
}

// mark calls its helpers whatever their errors, since those after one that failed
// must do nothing.
func (s migrationScript) mark(ctx context.Context, m *migrate.Migration) error {
	return errors.Join(
		s.done(2, migrate.Transform(ctx, m, func(_, next *item) error {
			next.Trail += "a"
			return s.checkNotFinished(2)
		})),
		s.done(3, m.Once(ctx, "count", func(ctx context.Context) error {
			c, err := openTallies(ctx, m.DB())
			if err != nil {
				return err
			}
			_, err = c.increment(ctx, 0)
			return errors.Join(err, s.checkNotFinished(3))
		})),
		s.done(4, migrate.Split(ctx, m, func(old *item, next *good, add func(*part) error) error {
			next.Trail += "b"
			return errors.Join(add(&part{Name: old.Part, Good: old.ID}), s.checkNotFinished(4))
		})),
	)
}

func runSteps(ctx context.Context, db *mapper.DB, steps []migrate.Step) error {
	return migrate.Run(ctx, db, steps, migrate.Lease(time.Second))
}

// migrateItems reports Working from its first step on, and so not while it waits
// for the lock.
func migrateItems(ctx context.Context, db *mapper.DB, emit func(Event)) error {
	steps := migrationScript{emit: emit}.steps()
	for i, step := range steps {
		steps[i].Run = func(ctx context.Context, m *migrate.Migration) error {
			emit(Event{Kind: Working})
			return step.Run(ctx, m)
		}
	}
	return runSteps(ctx, db, steps)
}
