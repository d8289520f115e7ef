package mappersuite_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

var txFull = flag.Bool("contention.full", false, "make all 6,400 increments on every store")

// qTogether runs n workers at once, and demands that all succeed.
func qTogether(t *testing.T, n int, work func(worker int) error) {
	t.Helper()
	var wg sync.WaitGroup
	failures := make([]error, n)
	for i := range n {
		wg.Go(func() { failures[i] = work(i) })
	}
	wg.Wait()
	ok(t, errors.Join(failures...))
}

// qNoError is ok for a goroutine other than the test's.
func qNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

// qBubble runs a test on the mock, with a fake clock.
func qBubble(t *testing.T, test func(t *testing.T, store *mock.Store, db *mapper.DB)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		store, db := qMock(t)
		test(t, store, db)
	})
}

func txRepeat(n int, do func() error) (err error) {
	for i := 0; i < n && err == nil; i++ {
		err = do()
	}
	return err
}

func txUnless(err error, expected ...error) error {
	for _, kind := range expected {
		if errors.Is(err, kind) {
			return nil
		}
	}
	return err
}

func TestContendingIncrementsAllSucceed(t *testing.T) {
	teststores.All(t, func(t *testing.T, place *teststores.Place) {
		db := newDB(t, place.Open(t))
		each := 100
		if place.URL != "" && !*txFull {
			each = 4 // each one waits for a disk
		}
		bank := txOpen(t, db, 0)
		add := func(ctx context.Context) error { return bank.add(ctx, 1, 1) }
		qTogether(t, 64, func(worker int) error {
			if worker%2 == 0 {
				return txRepeat(each, func() error { return add(t.Context()) })
			}
			return txRepeat(each, func() error { return db.Update(t.Context(), add) })
		})
		bank.holds(t.Context(), t, 64*each)
	})
}

func TestConcurrentTransfersKeepTheirTotal(t *testing.T) {
	qPrograms(t, func(t *testing.T, _ stores.Store, a, b *mapper.DB) {
		dbs := []*mapper.DB{a, b}
		banks := []txBank{txOpen(t, a, 20, 20, 20, 20, 20), txOpen(t, b)}
		audit := func(ctx context.Context, bank txBank) error {
			all, err := bank.Where().List(ctx)
			total := 0
			for _, account := range all {
				total += account.Balance
			}
			if err == nil && total != 100 {
				err = fmt.Errorf("the total is %d", total)
			}
			return err
		}
		qTogether(t, 8, func(worker int) error {
			db := dbs[worker%2]
			bank := banks[worker%2]
			dice := rand.New(rand.NewPCG(uint64(worker), 1))
			return txRepeat(15, func() error {
				if worker < 2 {
					return db.View(t.Context(), func(ctx context.Context) error { return audit(ctx, bank) })
				}
				from := 1 + dice.IntN(5)
				to := 1 + dice.IntN(5)
				amount := dice.IntN(25)
				return txUnless(db.Update(t.Context(), func(ctx context.Context) error {
					return errors.Join(bank.add(ctx, to, amount), bank.add(ctx, from, -amount))
				}), errTxOverdrawn)
			})
		})
		ok(t, audit(t.Context(), banks[0]))
	})
}

func TestCountThenInsertNeverPassesItsLimit(t *testing.T) {
	qPrograms(t, func(t *testing.T, _ stores.Store, a, b *mapper.DB) {
		dbs := []*mapper.DB{a, b}
		tables := []*mapper.Collection[qItem, int]{qItems(t, a, 0), qItems(t, b, 0)}
		for round, cond := range []mapper.Cond{mapper.Eq("Rank", 0), mapper.Eq("Body", "1")} {
			qTogether(t, 24, func(worker int) error {
				items := tables[worker%2]
				return dbs[worker%2].Update(t.Context(), func(ctx context.Context) error {
					if n, err := items.Where(cond).Count(ctx); err != nil || n >= 10 {
						return err
					}
					return items.Insert(ctx, &qItem{ID: 100*round + worker + 1, Rank: round, Body: fmt.Sprint(round)})
				})
			})
			qCounts(t, tables[0].Where(cond), 10)
		}
	})
}

func TestOneOfManyWinsAUniqueValue(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		users := qUsers(t, db, 0)
		var won atomic.Int32
		qTogether(t, 16, func(worker int) error {
			err := users.Put(t.Context(), &qUser{ID: worker + 1, Email: "wanted"})
			won.Add(int32(qRank(err == nil)))
			return txUnless(err, mapper.ErrExists)
		})
		qEqual(t, won.Load(), 1)
		qCounts(t, users.Where(), 1)
		qSound(t, db)
	})
}

func TestWorkersDrainAQueueTakingEachJobOnce(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		jobs := qItems(t, db, 48)
		bank := txOpen(t, db, 0)
		qTogether(t, 16, func(int) error {
			return txRepeat(3, func() error {
				return db.Update(t.Context(), func(ctx context.Context) error {
					job, err := jobs.Where().OrderBy("Rank").First(ctx)
					if err != nil {
						return err
					}
					return errors.Join(jobs.Delete(ctx, job.ID), bank.add(ctx, 1, job.ID))
				})
			})
		})
		bank.holds(t.Context(), t, 48*49/2)
	})
}

func TestASlowTransactionGetsItsTurnAmongFastWriters(t *testing.T) {
	for _, slowness := range []time.Duration{10 * time.Millisecond, 1500 * time.Millisecond} {
		qBubble(t, func(t *testing.T, _ *mock.Store, db *mapper.DB) {
			bank := txOpen(t, db, 0)
			var done atomic.Bool
			var added atomic.Int32
			qTogether(t, 4, func(worker int) (err error) {
				for ; worker > 0 && err == nil && !done.Load(); time.Sleep(3 * time.Millisecond) {
					err = bank.add(t.Context(), 1, 1)
					added.Add(1)
				}
				if worker > 0 {
					return err
				}
				defer done.Store(true)
				return db.Update(t.Context(), func(ctx context.Context) error {
					defer time.Sleep(slowness)
					return bank.add(ctx, 1, 1)
				})
			})
			bank.holds(t.Context(), t, int(added.Load())+1)
		})
	}
}

func TestWaitingForAWriteWithTheOuterContextCannotDeadlock(t *testing.T) {
	qBubble(t, func(t *testing.T, _ *mock.Store, db *mapper.DB) {
		bank := txOpen(t, db, 0)
		start := time.Now()
		fails(t, db.Update(t.Context(), func(ctx context.Context) error {
			defer qTogether(t, 1, func(int) error { return bank.add(t.Context(), 1, 1) })
			return bank.add(ctx, 1, 1000)
		}), mapper.ErrConflict, "outer ctx")
		bank.holds(t.Context(), t, 100)
		if time.Since(start) > 5*time.Second {
			t.Fatalf("it waited for %v", time.Since(start))
		}
	})
}

// txHoldTurn starts a transaction that has the turn on account 1, and then calls hold.
func txHoldTurn(t *testing.T, db *mapper.DB, bank txBank, hold func()) {
	runs := 0
	go func() {
		qNoError(t, db.Update(t.Context(), func(ctx context.Context) error {
			err := bank.add(ctx, 1, 100)
			runs++
			switch runs {
			case 1:
				qNoError(t, bank.add(t.Context(), 1, 10))
			case 2:
				hold()
			}
			return err
		}))
	}()
	synctest.Wait()
}

func TestAStuckTransactionHoldsUpOnlyItsKeysAndOnlyBriefly(t *testing.T) {
	qBubble(t, func(t *testing.T, _ *mock.Store, db *mapper.DB) {
		bank := txOpen(t, db, 0, 0)
		start := time.Now()
		release := make(chan struct{})
		txHoldTurn(t, db, bank, func() { <-release })
		ok(t, bank.add(t.Context(), 2, 1))
		bank.holds(t.Context(), t, 10, 1)
		qEqual(t, time.Since(start), 0)

		hasty, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		fails(t, bank.add(hasty, 1, 5), context.DeadlineExceeded)
		ok(t, bank.add(t.Context(), 1, 1))
		qEqual(t, time.Since(start), 250*time.Millisecond)
		close(release)
		synctest.Wait()
		bank.holds(t.Context(), t, 111, 1)
	})
}

func TestARunThatPanicsDoesNotShortenTheNextOnesTurn(t *testing.T) {
	qBubble(t, func(t *testing.T, store *mock.Store, db *mapper.DB) {
		bank := txOpen(t, db, 0)
		other := txOpen(t, newDB(t, store.Reopen()))
		runs := 0
		ok(t, db.Update(t.Context(), func(ctx context.Context) error {
			err := bank.add(ctx, 1, 100)
			runs++
			if runs == 3 {
				go func() { qNoError(t, bank.add(t.Context(), 1, 1)) }()
			}
			time.Sleep(200 * time.Millisecond)
			if runs < 3 {
				ok(t, other.add(t.Context(), 1, 10))
				panic("torn")
			}
			return err
		}))
		synctest.Wait()
		qEqual(t, runs, 3)
		bank.holds(t.Context(), t, 121)
	})
}
