package hooksuite_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func TestAfterCommitRunsInOrderForWhatWasCommitted(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		items := register[item](t, db)
		var seen journal
		seen.afterCommit(t.Context(), "outside")
		seen.has(t, "outside")
		ok(t, db.Update(t.Context(), func(ctx context.Context) error {
			seen.afterCommit(ctx, "first")
			fails(t, db.Update(ctx, func(ctx context.Context) error {
				ok(t, db.Update(ctx, func(ctx context.Context) error {
					seen.afterCommit(ctx, "undone")
					return nil
				}))
				return errRefused
			}), errRefused, "")
			mapper.AfterCommit(ctx, func() {
				must(items.Modify(mapper.Detach(ctx), 1, func(v *item) error {
					v.N++
					return nil
				}))(t)
				seen.afterCommit(ctx, "within")
			})
			seen.afterCommit(ctx, "last")
			seen.has(t)
			return items.Put(ctx, &item{ID: 1, N: 1})
		}))
		seen.has(t, "first", "within", "last")
		equal(t, must(items.Get(t.Context(), 1))(t).N, 2)
	})
}

func TestAfterCommitFollowsTheOutcome(t *testing.T) {
	store := mock.NewStore()
	items := register[item](t, newDB(t, store))
	seen := follow(items, itemN)
	conflict := store.On(mock.Commit).Times(2).Conflict()
	ok(t, items.Put(t.Context(), &item{ID: 1, N: 1}))
	equal(t, conflict.Struck(), 2)
	seen.has(t, ">1")
	store.On(mock.Commit).Fail(errRefused)
	fails(t, items.Put(t.Context(), &item{ID: 1, N: 2}), errRefused, "")
	store.On(mock.Commit).FailAfter(errRefused)
	fails(t, items.Put(t.Context(), &item{ID: 1, N: 3}), mapper.ErrUnknownOutcome, "")
	seen.has(t)
}

func TestAfterCommitWithAnEndedCtxFollowsItsTransaction(t *testing.T) {
	db := newDB(t, mock.NewStore())
	var seen journal
	ended := func(ctx context.Context, result error) (inner context.Context) {
		_ = db.Update(ctx, func(ctx context.Context) error {
			inner = ctx
			return result
		})
		return inner
	}
	seen.afterCommit(ended(t.Context(), nil), "committed")
	seen.afterCommit(ended(t.Context(), errRefused), "failed")
	seen.has(t, "committed")
	ok(t, db.Update(t.Context(), func(ctx context.Context) error {
		seen.afterCommit(ended(ctx, nil), "kept")
		seen.afterCommit(ended(ctx, errRefused), "undone")
		seen.has(t)
		return nil
	}))
	seen.has(t, "kept")
}

func TestAfterCommitInAViewWaitsForItsEnd(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		other := newDB(t, mock.NewStore())
		var seen journal
		view := func(ctx context.Context, result error) error {
			return db.View(ctx, func(ctx context.Context) error {
				seen.afterCommit(ctx, "viewed")
				seen.has(t)
				return result
			})
		}
		fails(t, view(t.Context(), errRefused), errRefused, "")
		seen.has(t)
		ok(t, view(t.Context(), nil))
		seen.has(t, "viewed")
		for _, outer := range []*mapper.DB{db, other} {
			fails(t, outer.Update(t.Context(), func(ctx context.Context) error { return errors.Join(view(ctx, nil), errRefused) }), errRefused, "")
			seen.has(t)
			ok(t, outer.Update(t.Context(), func(ctx context.Context) error { return view(ctx, nil) }))
			seen.has(t, "viewed")
		}
	})
}

func TestAfterCommitBelongsToTheInnermostOfTwoDBs(t *testing.T) {
	outer, inner := newDB(t, mock.NewStore()), newDB(t, mock.NewStore())
	items := register[item](t, outer)
	seen := follow(items, itemN)
	ok(t, outer.Update(t.Context(), func(ctx context.Context) error {
		ok(t, inner.Update(ctx, func(ctx context.Context) error {
			seen.afterCommit(ctx, "inner")
			return items.Put(ctx, &item{N: 1})
		}))
		seen.has(t, "inner")
		return nil
	}))
	seen.has(t, ">1")
}

func TestAPanicAfterTheCommitSparesTheOtherFunctions(t *testing.T) {
	db := newDB(t, mock.NewStore())
	items := register[item](t, db)
	var seen journal
	defer func() {
		equal[any](t, recover(), "late")
		seen.has(t, "next")
		equal(t, count(t, items), 1)
	}()
	_ = db.Update(t.Context(), func(ctx context.Context) error {
		mapper.AfterCommit(ctx, func() { panic("late") })
		seen.afterCommit(ctx, "next")
		return items.Put(ctx, &item{})
	})
}

func TestDetachLeavesEveryTransactionAndKeepsTheRest(t *testing.T) {
	type key struct{}
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		other := newDB(t, mock.NewStore())
		items, otherItems := register[item](t, db), register[item](t, other)
		deadline := time.Now().Add(time.Hour)
		ctx, cancel := context.WithDeadline(context.WithValue(t.Context(), key{}, "kept"), deadline)
		defer cancel()
		var seen journal
		var detached context.Context
		fails(t, db.Update(ctx, func(ctx context.Context) error {
			return other.View(ctx, func(ctx context.Context) error {
				detached = mapper.Detach(ctx)
				seen.afterCommit(detached, "at once")
				return errors.Join(items.Put(detached, &item{}), otherItems.Put(detached, &item{}), errRefused)
			})
		}), errRefused, "")
		seen.has(t, "at once")
		ok(t, items.Put(detached, &item{}))
		equal(t, []int{count(t, items), count(t, otherItems)}, []int{2, 1})
		equal[any](t, detached.Value(key{}), "kept")
		got, _ := detached.Deadline()
		equal(t, got, deadline)
		cancel()
		fails(t, items.Put(detached, &item{}), context.Canceled, "")
	})
}

func TestWritesBesideATurnDoNotWaitForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := mock.NewStore()
		db := newDB(t, store)
		items, teams := register[item](t, db), register[team](t, db)
		start := time.Now()
		store.On(mock.Commit).In("items").Conflict()
		ok(t, db.Update(t.Context(), func(ctx context.Context) error {
			mapper.AfterCommit(ctx, func() { // from another goroutine, which would wait for a turn
				done := make(chan error)
				go func() { done <- items.Put(mapper.Detach(ctx), &item{ID: 1, N: 2}) }()
				ok(t, <-done)
			})
			_, err := items.Upsert(ctx, 1, func(*item) error { return teams.Insert(mapper.Detach(ctx), &team{}) })
			return err
		}))
		equal(t, count(t, teams), 2)
		equal(t, must(items.Get(t.Context(), 1))(t).N, 2)

		_, err := items.Modify(t.Context(), 1, func(v *item) error { return items.Put(mapper.Detach(t.Context()), &item{ID: 1, N: v.N + 1}) })
		fails(t, err, mapper.ErrInvalid, "can never commit")
		equal(t, time.Since(start), 0)
	})
}

func TestAPanicAfterTheCommitLeavesTheKeyOnAShardedStore(t *testing.T) {
	items := register[item](t, newDB(t, mock.NewShardedStore()))
	items.OnWrite(func(ctx context.Context, _, _ *item) error {
		mapper.AfterCommit(ctx, func() { panic("late") })
		return nil
	})
	v := &item{}
	defer func() {
		equal[any](t, recover(), "late")
		equal(t, must(items.Get(t.Context(), v.ID))(t), v)
	}()
	_, _ = items.Import(t.Context(), each(v))
}
