package crash

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
)

// records is how many a migration or a build goes through.
const records = 3*page - 5

// Each Transform adds a letter to an item's trail, which shows one that is
// applied twice or not at all.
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

// script makes steps that tell of their helpers, which it numbers from 1.
type script struct {
	tell func(Event)
	// finished is the last helper that must not be called on to work again.
	finished int
}

func (s script) steps() []migrate.Step {
	return []migrate.Step{
		{Name: "fill", Run: s.fill},
		{Name: "mark", Run: s.mark},
		{Name: "rename", Run: func(ctx context.Context, m *migrate.Migration) error {
			return s.done(5, m.RenameField(ctx, "goods", "Trail", "History"))
		}},
	}
}

func (s script) done(helper int, err error) error {
	if err == nil {
		s.tell(Event{Kind: done, N: helper})
	}
	return err
}

func (s script) due(helper int) error {
	if helper <= s.finished {
		return fmt.Errorf("helper %d had been acknowledged, and is at work again", helper)
	}
	return nil
}

func (s script) fill(ctx context.Context, m *migrate.Migration) error {
	return s.done(1, m.Once(ctx, "fill", func(ctx context.Context) error {
		items, err := mapper.Register[item, int64](ctx, m.DB())
		for id := int64(1); id <= records && err == nil; id++ {
			err = items.Insert(ctx, &item{ID: id, Code: fmt.Sprint("c", id), Part: fmt.Sprint("p", id), Until: farOff})
		}
		return errors.Join(err, s.due(1))
	}))
}

// mark goes on after an error, since the helpers after one that failed do nothing.
func (s script) mark(ctx context.Context, m *migrate.Migration) error {
	return errors.Join(
		s.done(2, migrate.Transform(ctx, m, func(_, next *item) error {
			next.Trail += "a"
			return s.due(2)
		})),
		s.done(3, m.Once(ctx, "count", func(ctx context.Context) error {
			c, err := openTallies(ctx, m.DB())
			if err == nil {
				_, err = c.raise(ctx, 0)
			}
			return errors.Join(err, s.due(3))
		})),
		s.done(4, migrate.Split(ctx, m, func(old *item, next *good, add func(*part) error) error {
			next.Trail += "b"
			return errors.Join(add(&part{Name: old.Part, Good: old.ID}), s.due(4))
		})),
	)
}

func runSteps(ctx context.Context, db *mapper.DB, steps []migrate.Step) error {
	return migrate.Run(ctx, db, steps, migrate.Lease(time.Second))
}

// migrateItems is at work from its first step on, and so not while it waits for the lock.
func migrateItems(ctx context.Context, db *mapper.DB, tell func(Event)) error {
	steps := script{tell: tell}.steps()
	for i, step := range steps {
		steps[i].Run = func(ctx context.Context, m *migrate.Migration) error {
			tell(Event{Kind: Working})
			return step.Run(ctx, m)
		}
	}
	return runSteps(ctx, db, steps)
}
