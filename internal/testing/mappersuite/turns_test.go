package mappersuite_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

// countAndInsert counts the items of one rank, and adds one.
func countAndInsert(ctx context.Context, items *mapper.Collection[qItem, int], rank int) error {
	n, err := items.Where(mapper.Eq("Rank", rank)).Count(ctx)
	if err != nil {
		return err
	}
	return items.Insert(ctx, &qItem{ID: 1000*rank + n + 1, Rank: rank})
}

func TestATurnOnARangeHoldsUpOnlyWritesInThatRange(t *testing.T) {
	qBubble(t, func(t *testing.T, store *mock.Store, db *mapper.DB) {
		items := qItems(t, db, 0)
		start := time.Now()
		release := make(chan struct{})
		store.On(mock.Commit).Conflict()
		go func() {
			runs := 0
			qNoError(t, db.Update(t.Context(), func(ctx context.Context) error {
				runs++
				if runs == 2 {
					<-release
				}
				return countAndInsert(ctx, items, 5)
			}))
		}()
		synctest.Wait()

		for _, rank := range []int{4, 6} {
			ok(t, db.Update(t.Context(), func(ctx context.Context) error { return countAndInsert(ctx, items, rank) }))
		}
		qEqual(t, time.Since(start), 0)

		hasty, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		fails(t, items.Insert(hasty, &qItem{ID: 1, Rank: 5}), context.DeadlineExceeded)
		close(release)
		synctest.Wait()
		qFinds(t, items.Where(), 4001, 5001, 6001)
	})
}

func TestWorkOnSeparateRangesOverlapsAgainAfterConflicts(t *testing.T) {
	for _, conflicts := range []int{1, 100} {
		qBubble(t, func(t *testing.T, store *mock.Store, db *mapper.DB) {
			const rounds = 30
			items := qItems(t, db, 0)
			store.On(mock.Commit).Always().Delay(time.Millisecond)
			store.On(mock.Commit).Nth(40).Times(conflicts).Conflict()
			last := make([]time.Duration, 32)
			qTogether(t, len(last), func(worker int) error {
				time.Sleep(time.Duration(worker) * 20 * time.Microsecond)
				return txRepeat(rounds, func() error {
					start := time.Now()
					defer func() { last[worker] = time.Since(start) }()
					return db.Update(t.Context(), func(ctx context.Context) error { return countAndInsert(ctx, items, worker) })
				})
			})
			for _, took := range last {
				qEqual(t, took, time.Millisecond) // its own commit, and nobody else's
			}
		})
	}
}

func TestATransactionWhoseKeysDifferInEachRunGetsItsTurn(t *testing.T) {
	qBubble(t, func(t *testing.T, _ *mock.Store, db *mapper.DB) {
		bank := txOpen(t, db, make([]int, 100)...)
		runs := 0
		ok(t, db.Update(t.Context(), func(ctx context.Context) error {
			runs++
			id := runs
			err := bank.add(ctx, id, 1)
			go func() { qNoError(t, bank.add(t.Context(), id, 1)) }()
			synctest.Wait()
			return err
		}))
		synctest.Wait()
		qEqual(t, runs, 4)
	})
}

func TestAWriteWithTheOuterContextToWhatWasReadIsNamed(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		outer := t.Context()
		for name, call := range map[string]func(bank txBank) error{
			"Update": func(bank txBank) error {
				return db.Update(outer, func(ctx context.Context) error {
					return errors.Join(bank.add(ctx, 1, 1000), bank.add(outer, 1, 1))
				})
			},
			"an ignored error": func(bank txBank) error {
				return db.Update(outer, func(ctx context.Context) error {
					err := bank.add(ctx, 1, 1000)
					_ = bank.add(outer, 1, 1)
					return err
				})
			},
			"Modify": func(bank txBank) error {
				return errorOf(bank.Modify(outer, 1, func(*txAccount) error { return bank.add(outer, 1, 1) }))
			},
		} {
			t.Run(name, func(t *testing.T) {
				bank := txOpen(t, db, 0)
				err := call(bank)
				fails(t, err, mapper.ErrInvalid, "accounts", "outer ctx")
				qEqual(t, errors.Is(err, mapper.ErrConflict), false)
				bank.holds(outer, t, 1)
			})
		}
	})
}

func TestAWriteWithTheOuterContextIntoAQueriedRangeIsNamed(t *testing.T) {
	_, db := qMock(t)
	items := qItems(t, db, 0)
	fails(t, db.Update(t.Context(), func(ctx context.Context) error {
		return errors.Join(errorOf(items.Where(mapper.Eq("Rank", 1)).Count(ctx)), countAndInsert(t.Context(), items, 1))
	}), mapper.ErrInvalid, "items", "outer ctx")
	qCounts(t, items.Where(), 1)
}

func TestAWriteWithTheOuterContextToAnotherRecordInEachRunIsNamed(t *testing.T) {
	qBubble(t, func(t *testing.T, _ *mock.Store, db *mapper.DB) {
		bank := txOpen(t, db, make([]int, 100)...)
		runs := 0
		fails(t, db.Update(t.Context(), func(ctx context.Context) error {
			runs++
			return errors.Join(bank.add(ctx, runs, 1000), bank.add(t.Context(), runs, 1))
		}), mapper.ErrInvalid, "outer ctx")
		qEqual(t, runs, 5)
	})
}

func TestAWriteWithTheOuterContextIsNamedAfterTheTurnHasRunOut(t *testing.T) {
	qBubble(t, func(t *testing.T, _ *mock.Store, db *mapper.DB) {
		bank := txOpen(t, db, 0)
		var pause time.Duration
		fails(t, errorOf(bank.Modify(t.Context(), 1, func(*txAccount) error {
			time.Sleep(pause)
			pause = time.Minute
			return bank.add(t.Context(), 1, 1)
		})), mapper.ErrInvalid, "outer ctx")
		bank.holds(t.Context(), t, 1)
	})
}

func TestAHarmlessWriteWithTheOuterContextNeitherFailsNorWaits(t *testing.T) {
	qBubble(t, func(t *testing.T, store *mock.Store, db *mapper.DB) {
		bank := txOpen(t, db, 0, 0)
		items := qItems(t, db, 1)
		start := time.Now()
		store.On(mock.Commit).In("items").Times(2).Conflict()
		ok(t, db.Update(t.Context(), func(ctx context.Context) error {
			beforeTheRead := bank.add(t.Context(), 1, 1)
			read := bank.add(ctx, 1, 100)
			unread := bank.add(t.Context(), 2, 1)
			return errors.Join(beforeTheRead, read, unread, items.Delete(ctx, 1))
		}))
		bank.holds(t.Context(), t, 103, 3)
		qEqual(t, time.Since(start), 0)
	})
}

func TestWritesOfOtherGoroutinesAreNotBlamedOnTheOuterContext(t *testing.T) {
	qBubble(t, func(t *testing.T, _ *mock.Store, db *mapper.DB) {
		bank := txOpen(t, db, 0)
		var runs atomic.Int32
		ok(t, db.Update(t.Context(), func(ctx context.Context) error {
			err := bank.add(ctx, 1, 100)
			if runs.Add(1) <= 10 {
				qTogether(t, 1, func(int) error { return bank.add(t.Context(), 1, 1) })
			}
			return err
		}))
		bank.holds(t.Context(), t, 110)
	})
}
