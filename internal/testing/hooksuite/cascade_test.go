package hooksuite_test

import (
	"context"
	"errors"
	"testing"

	"github.com/kvmap/kvmap/mapper"
)

// The name of one entity sorts before "members" and that of the other after it, and so do their cascades.
type (
	earlyNote struct {
		_      struct{} `kv:"entity=a_notes"`
		ID     int64    `kv:"key"`
		TeamID int64    `kv:"ref=teams,ondelete=cascade"`
	}
	lateNote struct {
		_      struct{} `kv:"entity=z_notes"`
		ID     int64    `kv:"key"`
		TeamID int64    `kv:"ref=teams,ondelete=cascade"`
	}
)

func TestACascadesHookDoesNotDependOnTheOrderOfEntities(t *testing.T) {
	t.Run("early", func(t *testing.T) {
		testCascadesHook(t, func(id, team int64) *earlyNote { return &earlyNote{ID: id, TeamID: team} })
	})
	t.Run("late", func(t *testing.T) {
		testCascadesHook(t, func(id, team int64) *lateNote { return &lateNote{ID: id, TeamID: team} })
	})
}

func testCascadesHook[T any](t *testing.T, note func(id, team int64) *T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		teams, members, notes := register[team](t, db), register[member](t, db), register[T](t, db)
		ok(t, teams.Put(ctx, &team{ID: 1}, &team{ID: 2}))
		ok(t, members.Put(ctx, &member{Name: "ann", TeamID: 1}))
		ok(t, notes.Put(ctx, note(1, 1)))
		var hook func(context.Context) error
		members.OnWrite(func(ctx context.Context, _, _ *member) error { return hook(ctx) })

		hook = func(ctx context.Context) error { return notes.Put(ctx, note(2, 1)) }
		fails(t, teams.Delete(ctx, 1), mapper.ErrConstraint, "does not exist")

		hook = func(ctx context.Context) error { return errors.Join(teams.Delete(ctx, 2), notes.Put(ctx, note(2, 2))) }
		fails(t, teams.Delete(ctx, 1), mapper.ErrConstraint, "does not exist")
		equal(t, []int{count(t, teams), count(t, members), count(t, notes)}, []int{2, 1, 1})

		hook = func(ctx context.Context) error {
			_, err := notes.Get(ctx, 1)
			if !errors.Is(err, mapper.ErrNotFound) {
				return errors.Join(errors.New("the hook finds a record that the cascade deletes"), err)
			}
			return notes.Put(ctx, note(2, 2))
		}
		ok(t, teams.Delete(ctx, 1))
		equal(t, must(notes.Where().List(ctx))(t), []*T{note(2, 2)})
	})
}
