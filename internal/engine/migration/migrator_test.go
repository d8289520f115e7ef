package migration_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/engine/migration"
	"github.com/kvmap/kvmap/internal/engine/migration/spaces"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

// eachInterruption runs splitTags with its nth commit failing, for each n, and then calls check.
func eachInterruption(t *testing.T, users int, check func(db *mapper.DB)) {
	t.Helper()
	for n := 1; ; n++ {
		store := mock.NewStore()
		db := seed(t, store, users)
		m := begin(t, db)
		fault := store.On(mock.Commit).WithBookkeeping().Nth(n).Fail(nil)
		err := m.Transform(t.Context(), splitTags(t, noEdit))
		if fault.Struck() == 0 {
			ok(t, err)
			equal(t, n > 5, true)
			return
		}
		fails(t, err, mock.ErrInjected)
		check(db)
	}
}

func TestInterruptedTransformIsResumed(t *testing.T) {
	const users = 120 // more than one batch
	eachInterruption(t, users, func(db *mapper.DB) {
		m := begin(t, db)
		ok(t, m.Transform(t.Context(), splitTags(t, noEdit)))
		ok(t, m.End(t.Context(), true, noWrite))
		equal(t, list[newUser](t, db)[0], &newUser{ID: 1, Email: "e0", Town: "Oslo", V: 2})
		tags := list[userTag](t, db)
		equal(t, len(tags), 2*users)
		equal(t, tags[len(tags)-1], &userTag{ID: 2 * users, User: users, Text: "b"})
		verify(t, db)
	})
}

func TestRecoverLeavesAllOldOrAllNew(t *testing.T) {
	eachInterruption(t, 3, func(db *mapper.DB) {
		m, err := migration.NewMigrator(t.Context(), coreOf(db))
		ok(t, err)
		installed := m.Journal().Job != nil && m.Journal().Job.Phase != migration.Converting
		ok(t, m.Recover(t.Context(), func(string) spaces.Report { return noReport }))
		if installed {
			equal(t, len(list[newUser](t, db)), 3)
			equal(t, len(list[userTag](t, db)), 6)
		} else {
			equal(t, list[oldUser](t, db)[2].Tags, []string{"a", "b"})
		}
		needed, err := migration.NeedsRecovery(t.Context(), coreOf(db))
		ok(t, err)
		equal(t, needed, false)
		verify(t, db)
	})
}

func TestRefusedRecordsLeaveTheEntityAsItWas(t *testing.T) {
	cases := []struct {
		says string
		want error
		edit func(*newUser, *userTag)
	}{
		{"two records would have this key", errs.ErrExists, func(_ *newUser, tag *userTag) { tag.ID = 7 }},
		{"must be unique", errs.ErrExists, func(user *newUser, _ *userTag) { user.Email = "same" }},
		{"does not exist", errs.ErrInvalid, func(_ *newUser, tag *userTag) { tag.User = 99 }},
	}
	for _, c := range cases {
		t.Run(c.says, func(t *testing.T) {
			store := mock.NewStore()
			db := seed(t, store, 3)
			before := list[oldUser](t, db)
			err := begin(t, db).Transform(t.Context(), splitTags(t, c.edit))
			fails(t, err, c.want)
			equal(t, strings.Contains(err.Error(), c.says), true)
			equal(t, list[oldUser](t, db), before)
			names, err := store.Spaces(t.Context())
			ok(t, err)
			for _, name := range names {
				if strings.HasPrefix(name, "tags") || strings.HasPrefix(name, "users$") && name != "users$1" {
					t.Errorf("the space %s is left over", name)
				}
			}
		})
	}
}

func TestMigratorThatWasTakenOverCommitsNothing(t *testing.T) {
	db := seed(t, mock.NewStore(), 1)
	first := begin(t, db)
	begin(t, db)
	fails(t, first.DropEntity(t.Context(), "users"), errs.ErrConflict)
	equal(t, len(list[oldUser](t, db)), 1)
}

func TestInterruptedStepMustRepeatItsCalls(t *testing.T) {
	ctx := t.Context()
	db := seed(t, mock.NewStore(), 1)
	calls := 0
	count := func(context.Context) error {
		calls++
		return nil
	}
	ok(t, begin(t, db).Once(ctx, "a", count))
	ok(t, begin(t, db).Once(ctx, "a", count))
	err := begin(t, db).Once(ctx, "b", count)
	fails(t, err, errs.ErrInvalid)
	equal(t, strings.Contains(err.Error(), `call number 1 has changed since, from "once a" to "once b"`), true)
	equal(t, calls, 1)
}

func TestFailedHelperStopsTheStep(t *testing.T) {
	ctx := t.Context()
	db := seed(t, mock.NewStore(), 1)
	m := begin(t, db)
	failure := errors.New("no")
	fails(t, m.Once(ctx, "a", func(context.Context) error { return failure }), failure)
	fails(t, m.IfPresent().DropEntity(ctx, "users"), failure)
	fails(t, m.End(ctx, true, noWrite), failure)
	equal(t, len(list[oldUser](t, db)), 1)
}

func TestAbsentNameIsAMistakeUnlessTheStoreIsNew(t *testing.T) {
	ok(t, begin(t, seed(t, mock.NewStore(), 0)).DropField(t.Context(), "users", "Absent"))
	fails(t, begin(t, seed(t, mock.NewStore(), 1)).DropField(t.Context(), "users", "Absent"), errs.ErrInvalid)
}

func TestNoMigrationInATransactionOrOnShards(t *testing.T) {
	db := open(t, mock.NewStore())
	err := db.Update(t.Context(), func(ctx context.Context) error { return migration.CanMigrate(ctx, coreOf(db)) })
	fails(t, err, errs.ErrInvalid)
	fails(t, migration.CanMigrate(t.Context(), coreOf(open(t, mock.NewShardedStore()))), errs.ErrUnsupported)
}
