package mappersuite_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/lazy"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

type txAccount struct {
	_       struct{} `kv:"entity=accounts"`
	ID      int      `kv:"key"`
	Balance int
}

var errTxOverdrawn = errors.New("overdrawn")

func (a *txAccount) Validate() error {
	if a.Balance < 0 {
		return errTxOverdrawn
	}
	return nil
}

type txBank struct {
	*mapper.Collection[txAccount, int]
}

// txOpen returns accounts with the keys from 1 on.
func txOpen(t *testing.T, db *mapper.DB, balances ...int) txBank {
	t.Helper()
	bank := txBank{register[txAccount, int](t, db)}
	qImport(t, bank.Collection, len(balances), func(i int) *txAccount { return &txAccount{ID: i + 1, Balance: balances[i]} })
	return bank
}

func (b txBank) add(ctx context.Context, id, amount int) error {
	_, err := b.Modify(ctx, id, func(a *txAccount) error { a.Balance += amount; return nil })
	return err
}

func (b txBank) holds(ctx context.Context, t *testing.T, balances ...int) {
	t.Helper()
	all, err := b.Where().List(ctx)
	ok(t, err)
	qEqual(t, qEach(all, func(a *txAccount) int { return a.Balance }), balances)
}

func txPanic(fn func() error) (recovered any) {
	defer func() { recovered = recover() }()
	return fn()
}

func TestUpdateReadsItsOwnWritesAndCommitsAcrossEntities(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		bank := txOpen(t, db, 10, 20)
		items := qItems(t, db, 2)
		ok(t, db.Update(t.Context(), func(ctx context.Context) error {
			ok(t, errors.Join(bank.add(ctx, 1, 5), bank.Delete(ctx, 2), bank.Insert(ctx, &txAccount{ID: 3, Balance: 7}), items.Put(ctx, &qItem{ID: 2, Rank: 1})))
			bank.holds(ctx, t, 15, 7)
			bank.holds(t.Context(), t, 10, 20)
			n, err := items.Where(mapper.Eq("Rank", 1)).Count(ctx)
			qEqual(t, n, 2)
			return err
		}))
		bank.holds(t.Context(), t, 15, 7)
		qFinds(t, items.Where(mapper.Eq("Rank", 1)), 1, 2)
	})
}

func TestAnErrorPanicOrCancellationWritesNothing(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		bank := txOpen(t, db, 10, 20)
		update := func(end func(cancel func()) error) error {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			return db.Update(ctx, func(ctx context.Context) error {
				_, deleting := bank.Where(mapper.Eq("Balance", 20)).Delete(ctx)
				_, importing := bank.Import(ctx, func(yield func(*txAccount, error) bool) { yield(&txAccount{ID: 3}, nil) })
				ok(t, errors.Join(deleting, importing, bank.add(ctx, 1, 5)))
				return end(cancel)
			})
		}
		fails(t, update(func(func()) error { return errQUndo }), errQUndo)
		fails(t, update(func(cancel func()) error { cancel(); return nil }), context.Canceled)
		qEqual(t, txPanic(func() error { return update(func(func()) error { panic("boom") }) }), "boom")
		bank.holds(t.Context(), t, 10, 20)
	})
}

func TestANestedUpdateUndoesOnlyItsOwnWrites(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		bank := txOpen(t, db, 0)
		ok(t, db.Update(t.Context(), func(ctx context.Context) error {
			nested := func(amount int, end func() error) error {
				return db.Update(ctx, func(ctx context.Context) error {
					ok(t, db.Update(ctx, func(ctx context.Context) error { return bank.add(ctx, 1, amount) }))
					return end()
				})
			}
			ok(t, bank.add(ctx, 1, 1))
			fails(t, nested(10, func() error { return errQUndo }), errQUndo)
			qEqual(t, txPanic(func() error { return nested(100, func() error { panic("boom") }) }), "boom")
			return nested(1000, func() error { return nil })
		}))
		bank.holds(t.Context(), t, 1001)
	})
}

func TestWhatAFailedNestedUpdateReadIsStillChecked(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		bank := txOpen(t, db, 0, 0)
		runs := 0
		ok(t, db.Update(t.Context(), func(ctx context.Context) error {
			refused := db.Update(ctx, func(ctx context.Context) error { return bank.add(ctx, 1, -5) })
			runs++
			if runs == 1 {
				ok(t, bank.add(t.Context(), 1, 8))
			}
			if refused != nil {
				return bank.add(ctx, 2, 1)
			}
			return nil
		}))
		bank.holds(t.Context(), t, 3, 0)
	})
}

func TestValidateRunsBeforeEachWrite(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		bank := txOpen(t, db, 1)
		bad := &txAccount{ID: 3, Balance: -1}
		_, importing := bank.Import(ctx, func(yield func(*txAccount, error) bool) { yield(bad, nil) })
		for _, err := range []error{bank.Put(ctx, &txAccount{ID: 2}, bad), bank.Insert(ctx, bad), bank.add(ctx, 1, -2), importing} {
			fails(t, err, mapper.ErrInvalid, "accounts")
			fails(t, err, errTxOverdrawn)
		}
		bank.holds(ctx, t, 1)
	})
}

// txCalls returns the errors of each kind of read and of each kind of write.
func txCalls(ctx context.Context, db *mapper.DB, bank txBank) (reads, writes []error) {
	second := func(_ any, err error) error { return err }
	nothing := func(context.Context) error { return nil }
	q := bank.Where(mapper.Eq("ID", 1))
	_, _, page := q.Page(ctx, "", 1)
	reads = []error{
		second(bank.Get(ctx, 1)), second(bank.GetMany(ctx, []int{1})), second(q.List(ctx)), second(qAll(ctx, q)),
		second(q.First(ctx)), second(q.Count(ctx)), page, db.View(ctx, nothing),
	}
	return reads, []error{
		bank.Put(ctx, &txAccount{ID: 1}), bank.Insert(ctx, &txAccount{ID: 2}), bank.add(ctx, 1, 1), bank.Delete(ctx, 1), second(q.Delete(ctx)),
		second(bank.Import(ctx, func(yield func(*txAccount, error) bool) { yield(&txAccount{ID: 2}, nil) })), db.Update(ctx, nothing),
	}
}

func TestAWriteInViewIsRefused(t *testing.T) {
	_, db := qMock(t)
	bank := txOpen(t, db, 5)
	view := func(ctx context.Context) error {
		return db.View(ctx, func(ctx context.Context) error {
			reads, writes := txCalls(ctx, db, bank)
			for _, err := range writes {
				fails(t, err, mapper.ErrInvalid, "View")
			}
			return errors.Join(reads...)
		})
	}
	ok(t, view(t.Context()))
	ok(t, db.Update(t.Context(), func(ctx context.Context) error { return errors.Join(view(ctx), bank.add(ctx, 1, 1)) }))
	bank.holds(t.Context(), t, 6)
}

func TestATransactionsContextEndsWithIt(t *testing.T) {
	_, db := qMock(t)
	bank := txOpen(t, db, 5)
	kept := make(chan context.Context, 1)
	keep := func(ctx context.Context) error { kept <- context.WithoutCancel(ctx); return ctx.Err() }
	check := func() {
		reads, writes := txCalls(<-kept, db, bank)
		for _, err := range append(reads, writes...) {
			fails(t, err, mapper.ErrClosed, "transaction has ended")
		}
	}
	for _, run := range []func(context.Context, func(context.Context) error) error{db.Update, db.View} {
		ok(t, run(t.Context(), keep))
		check()
		ok(t, db.Update(t.Context(), func(ctx context.Context) error { defer check(); return run(ctx, keep) }))
		fails(t, run(t.Context(), nil), mapper.ErrInvalid, "nil")
	}
	bank.holds(t.Context(), t, 5)
}

func TestATransactionBelongsToOneDB(t *testing.T) {
	_, a := qMock(t)
	_, b := qMock(t)
	here := txOpen(t, a, 0)
	there := txOpen(t, b, 0)
	fails(t, a.Update(t.Context(), func(ctx context.Context) error {
		ok(t, there.add(ctx, 1, 1))
		ok(t, b.Update(ctx, func(ctx context.Context) error { return errors.Join(here.add(ctx, 1, 10), there.add(ctx, 1, 10)) }))
		here.holds(ctx, t, 10)
		return errQUndo
	}), errQUndo)
	here.holds(t.Context(), t, 0)
	there.holds(t.Context(), t, 11)
}

func TestARunThatSawInconsistentDataIsDiscardedWithItsErrorOrPanic(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		for _, torn := range []func() error{func() error { return nil }, func() error { return errQUndo }, func() error { panic("torn") }} {
			bank := txOpen(t, db, 50, 50)
			runs := 0
			ok(t, db.Update(t.Context(), func(ctx context.Context) error {
				a, err := bank.Get(ctx, 1)
				runs++
				if runs == 1 {
					txOpen(t, db, 0, 100)
				}
				b, err2 := bank.Get(ctx, 2)
				ok(t, errors.Join(err, err2))
				if a.Balance+b.Balance != 100 {
					return torn()
				}
				return nil
			}))
			qEqual(t, runs, 2)
		}
	})
}

func TestAQueryConflictsWithWritesInWhatItCoveredOnly(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		bank := txOpen(t, db, 0)
		items := qItems(t, db, 0)
		odd := items.Where(mapper.Eq("Rank", 1))
		for name, c := range map[string]struct {
			query mapper.Query[qItem]
			write qItem
			runs  int
		}{
			"a record joins":          {odd, qItem{ID: 2, Rank: 1}, 2},
			"a record leaves":         {odd, qItem{ID: 3}, 2},
			"a result changes":        {odd, qItem{ID: 3, Rank: 1, Body: "x"}, 2},
			"an empty range fills":    {items.Where(mapper.Gt("Rank", 5)), qItem{ID: 2, Rank: 6}, 2},
			"a missing key appears":   {items.Where(mapper.Eq("ID", 9)), qItem{ID: 9}, 2},
			"a scanned record joins":  {items.Where(mapper.Eq("Body", "x")), qItem{ID: 2, Body: "x"}, 2},
			"a new last one":          {odd.OrderBy("-ID").Limit(1), qItem{ID: 6, Rank: 1}, 2},
			"a write elsewhere":       {odd, qItem{ID: 9, Rank: 2}, 1},
			"a write past the limit":  {odd.Limit(1), qItem{ID: 9, Rank: 1}, 1},
			"a write before the last": {odd.OrderBy("-ID").Limit(1), qItem{ID: -9, Rank: 1}, 1},
		} {
			qItems(t, db, 6)
			runs := 0
			ok(t, db.Update(t.Context(), func(ctx context.Context) error {
				_, err := c.query.List(ctx)
				runs++
				if runs == 1 {
					ok(t, items.Put(t.Context(), &c.write))
				}
				return errors.Join(err, bank.add(ctx, 1, 1))
			}))
			ok(t, items.Delete(t.Context(), 9, -9))
			if runs != c.runs {
				t.Errorf("%s: got %d runs, want %d", name, runs, c.runs)
			}
		}
	})
}

type txCard struct {
	_         struct{} `kv:"entity=cards"`
	ID        int      `kv:"key,auto"`
	Version   int      `kv:"version"`
	AccountID int      `kv:"ref=accounts"`

	Account lazy.One[txAccount] `kv:"join=AccountID"`
}

func TestADiscardedRunTakesItsLazyLoadsWithIt(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		bank := txOpen(t, db, 10)
		card := &txCard{AccountID: 1}
		ok(t, register[txCard, int](t, db).Put(t.Context(), card))
		var seen []int
		fails(t, db.Update(t.Context(), func(ctx context.Context) error {
			ok(t, bank.add(ctx, 1, 1))
			account, err := card.Account.Get(ctx)
			ok(t, err)
			seen = append(seen, account.Balance)
			if len(seen) == 1 {
				ok(t, bank.add(t.Context(), 1, 10))
			}
			return errQUndo
		}), errQUndo)
		account, err := card.Account.Get(t.Context())
		ok(t, err)
		qEqual(t, append(seen, account.Balance), []int{11, 21, 20})
	})
}

func TestKeysAndVersionsAreRestoredBeforeARerun(t *testing.T) {
	store, db := qMock(t)
	cards := register[txCard, int](t, db)
	card := new(txCard)
	runs := 0
	store.On(mock.Commit).Times(2).Conflict()
	ok(t, db.Update(t.Context(), func(ctx context.Context) error {
		runs++
		qEqual(t, []int{card.ID, card.Version}, []int{0, 0})
		return cards.Put(ctx, card)
	}))
	qEqual(t, []int{runs, card.Version}, []int{3, 1})
	qFinds(t, cards.Where(), card.ID)
}

func TestUpdateGivesUpAfterAHundredRuns(t *testing.T) {
	store, db := qMock(t)
	bank := txOpen(t, db, 0)
	runs := 0
	store.On(mock.Commit).Always().Conflict()
	fails(t, db.Update(t.Context(), func(ctx context.Context) error { runs++; return bank.add(ctx, 1, 1) }), mapper.ErrConflict, "100", "accounts")
	qEqual(t, runs, 100)
}

func TestACommitThatMayHaveHappenedIsNotRunAgain(t *testing.T) {
	store, db := qMock(t)
	bank := txOpen(t, db, 0)
	store.On(mock.Commit).FailAfter(nil)
	fails(t, db.Update(t.Context(), func(ctx context.Context) error { return bank.add(ctx, 1, 1) }), mapper.ErrUnknownOutcome)
	bank.holds(t.Context(), t, 1)
}

func TestATransactionPastTheStoresLimitWritesNothing(t *testing.T) {
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		store := place.Open(t)
		db := newDB(t, store)
		limit := store.Capabilities().MaxBatchOps
		bank := txOpen(t, db)
		n := 300
		err := db.Update(t.Context(), func(ctx context.Context) (err error) {
			for id := 1; id <= n && err == nil; id++ {
				err = bank.Put(ctx, &txAccount{ID: id})
			}
			return err
		})
		if limit > 0 && limit < n {
			fails(t, err, mapper.ErrTooLarge, fmt.Sprint(limit))
			err = nil
			n = 0
		}
		ok(t, err)
		qCounts(t, bank.Where(), n)
	})
}

func TestAQueryGetsPastItsTransactionsDeletesInFewScans(t *testing.T) {
	store, db := qMock(t)
	items := qItems(t, db, 1000)
	ok(t, db.Update(t.Context(), func(ctx context.Context) error {
		ok(t, items.Delete(ctx, qRange(1, 998)...))
		for _, q := range []mapper.Query[qItem]{items.Where(), items.Where(mapper.Eq("Rank", 1)), items.Where(mapper.In("Rank", 0, 1))} {
			store.ResetCalls()
			first, err := q.First(ctx)
			ok(t, err)
			if scans := store.Calls().Count(mock.Scan); first.ID != 999 || scans > 25 {
				t.Errorf("%s: found %d with %d scans", q.Explain(), first.ID, scans)
			}
		}
		return nil
	}))
}
