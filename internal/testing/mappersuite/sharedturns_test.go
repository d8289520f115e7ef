package mappersuite_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

// rivalStore is the store of another process, whose writes a test steps through.
type rivalStore struct {
	stores.Store
	// settled gets a value when a write has ended, or has looked up whose turn it is.
	settled chan struct{}
	writes  sync.WaitGroup
}

func (s *rivalStore) signal() {
	select {
	case s.settled <- struct{}{}:
	default:
	}
}

func (s *rivalStore) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	if keys[0].Space == "$generations" {
		defer s.signal()
	}
	return s.Store.Get(ctx, keys, visit)
}

// interfere starts a write, and returns once that has ended or is being held back.
func (s *rivalStore) interfere(t *testing.T, write func() error) {
	s.writes.Go(func() {
		defer s.signal()
		qNoError(t, write())
	})
	<-s.settled
}

// eachSharedStore runs a test with two DBs on each store that processes can share.
func eachSharedStore(t *testing.T, test func(t *testing.T, db, other *mapper.DB, rival *rivalStore)) {
	t.Helper()
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		if place.Kind == "bolt" || place.Kind == "pebble" {
			t.Skip("one process owns the store")
		}
		open := func() stores.Store {
			store := place.Open(t)
			if mocked, isMock := store.(*mock.Store); isMock {
				return mocked.Shared()
			}
			return store
		}
		rival := &rivalStore{Store: open(), settled: make(chan struct{}, 1)}
		defer rival.writes.Wait()
		test(t, newDB(t, open()), newDB(t, rival), rival)
	})
}

func TestAModifyThatKeepsLosingToAnotherProcessGetsItsTurn(t *testing.T) {
	eachSharedStore(t, func(t *testing.T, db, other *mapper.DB, rival *rivalStore) {
		bank := txOpen(t, db, 0)
		theirs := txOpen(t, other)
		runs := 0
		ok(t, errorOf(bank.Modify(t.Context(), 1, func(a *txAccount) error {
			runs++
			rival.interfere(t, func() error { return theirs.add(t.Context(), 1, 1) })
			a.Balance += 1000
			return nil
		})))
		rival.writes.Wait()
		bank.holds(t.Context(), t, 1000+runs)
	})
}

type turnEntry struct {
	_         struct{} `kv:"entity=entries"`
	ID        int      `kv:"key,auto"`
	AccountID int      `kv:"ref=accounts,ondelete=cascade"`
}

// beforeDeletes is a store that calls a function before each commit that deletes an account.
type beforeDeletes struct {
	stores.Store
	call func()
}

func (s beforeDeletes) Commit(ctx context.Context, b *stores.Batch) error {
	for _, w := range b.Writes {
		if w.Delete && w.Space == "accounts" {
			s.call()
		}
	}
	return s.Store.Commit(ctx, b)
}

func TestACascadeBesideInsertsOfAnotherProcessGetsItsTurn(t *testing.T) {
	eachSharedStore(t, func(t *testing.T, _, other *mapper.DB, rival *rivalStore) {
		txOpen(t, other, 0)
		entries := register[turnEntry, int](t, other)
		insert := func() error {
			return txUnless(entries.Insert(t.Context(), &turnEntry{AccountID: 1}), mapper.ErrInvalid)
		}
		db := newDB(t, beforeDeletes{rival.Store, func() { rival.interfere(t, insert) }})
		ok(t, txOpen(t, db).Delete(t.Context(), 1))
		rival.writes.Wait()
		qCounts(t, entries.Where(), 0)
		qSound(t, other)
	})
}

// process is a program on a shared mock store.
type process struct {
	store *mock.Store
	db    *mapper.DB
	txBank
}

// twoProcesses runs a test with a fake clock, and two accounts.
func twoProcesses(t *testing.T, test func(t *testing.T, a, b process)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		data := mock.NewStore()
		start := func() process {
			store := data.Shared()
			db := newDB(t, store)
			return process{store, db, txOpen(t, db, 0, 0)}
		}
		test(t, start(), start())
	})
}

// holdTurn starts a transaction on account 1 whose runs each take some time, and
// returns when it has the turn and calls hold.
func (p process) holdTurn(t *testing.T, each time.Duration, hold func()) <-chan error {
	result := make(chan error, 1)
	holding := make(chan struct{})
	p.store.On(mock.Commit).Times(2).Conflict()
	go func() {
		runs := 0
		result <- errorOf(p.Modify(t.Context(), 1, func(a *txAccount) error {
			runs++
			a.Balance += 100
			if runs == 3 {
				close(holding)
				hold()
			} else {
				time.Sleep(each)
			}
			return nil
		}))
	}()
	<-holding
	return result
}

func wantBetween(t *testing.T, got, least, most time.Duration) {
	t.Helper()
	if got < least || got > most {
		t.Fatalf("it took %v, want %v to %v", got, least, most)
	}
}

func TestSlowTransactionsOfTwoProcessesSucceedBesideFastWrites(t *testing.T) {
	for _, slowness := range []time.Duration{20 * time.Millisecond, 3 * time.Second} {
		twoProcesses(t, func(t *testing.T, a, b process) {
			fast := txOpen(t, newDB(t, a.store.Shared()))
			writing, stop := context.WithCancel(t.Context())
			added := 0
			var writer sync.WaitGroup
			defer writer.Wait()
			defer stop()
			writer.Go(func() {
				for ; writing.Err() == nil; added++ {
					qNoError(t, fast.add(t.Context(), 1, 1))
					time.Sleep(time.Second / 80)
				}
			})
			qTogether(t, 4, func(worker int) error {
				return errorOf([]process{a, b}[worker%2].Modify(t.Context(), 1, func(account *txAccount) error {
					time.Sleep(slowness)
					account.Balance++
					return nil
				}))
			})
			stop()
			writer.Wait()
			a.holds(t.Context(), t, added+4, 0)
			qEqual(t, len(storedEntries(t, a.store, "$generations")), 1) // the marker, and no turn
		})
	}
}

func TestATurnHoldsUpOnlyOverlappingWritesOfOtherProcesses(t *testing.T) {
	twoProcesses(t, func(t *testing.T, a, b process) {
		result := a.holdTurn(t, 2*time.Second, func() { time.Sleep(3 * time.Second) })
		start := time.Now()
		ok(t, b.add(t.Context(), 2, 1))
		b.store.ResetCalls()
		ok(t, b.add(t.Context(), 2, 1))
		qEqual(t, b.store.AllCalls().String(), "get accounts 1; commit accounts 1")
		qEqual(t, time.Since(start), 0)

		hasty, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		fails(t, b.add(hasty, 1, 5), context.DeadlineExceeded)
		ok(t, b.add(t.Context(), 1, 1))
		wantBetween(t, time.Since(start), 3*time.Second, 3100*time.Millisecond)
		ok(t, <-result)
		b.holds(t.Context(), t, 101, 2)
	})
}

func TestAProcessThatDiesWithItsTurnHoldsOthersUpForASecond(t *testing.T) {
	twoProcesses(t, func(t *testing.T, a, b process) {
		result := a.holdTurn(t, 20*time.Second, func() { a.store.On().WithBookkeeping().Always().Fail(nil) })
		fails(t, <-result, mock.ErrInjected)
		start := time.Now()
		for { // waits that are cut short add up
			hasty, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			err := b.add(hasty, 1, 1)
			cancel()
			if err == nil {
				break
			}
			wantBetween(t, time.Since(start), 0, 1100*time.Millisecond)
		}
		wantBetween(t, time.Since(start), time.Second, 1100*time.Millisecond)
		qEqual(t, len(storedEntries(t, b.store, "$generations")), 1)
		b.holds(t.Context(), t, 1, 0)
	})
}

func TestAStuckTransactionLosesItsTurnAmongProcesses(t *testing.T) {
	twoProcesses(t, func(t *testing.T, a, b process) {
		release := make(chan struct{})
		result := a.holdTurn(t, 100*time.Millisecond, func() { <-release })
		start := time.Now()
		ok(t, b.add(t.Context(), 1, 1))
		took := time.Since(start)
		close(release)
		ok(t, <-result)
		wantBetween(t, took, 450*time.Millisecond, 500*time.Millisecond)
		b.holds(t.Context(), t, 101, 0)
	})
}

func TestAProgramThatIgnoresTurnsWritesAtOnceAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		owner := mock.NewStore()
		store := owner.Shared()
		db := newDB(t, store)
		a := process{store, db, txOpen(t, db, 0)}
		unaware := txOpen(t, newDB(t, owner)) // an owner checks its marker, and no turn
		release := make(chan struct{})
		result := a.holdTurn(t, time.Second, func() { <-release })
		start := time.Now()
		ok(t, unaware.add(t.Context(), 1, 1))
		qEqual(t, time.Since(start), 0)
		close(release)
		ok(t, <-result)
		a.holds(t.Context(), t, 101)
	})
}

// withoutWrites is a store that was opened read-only.
type withoutWrites struct{ stores.Store }

func (s withoutWrites) Commit(ctx context.Context, b *stores.Batch) error {
	if len(b.Writes) > 0 {
		return errors.New("the store is read-only")
	}
	return s.Store.Commit(ctx, b)
}

func TestATransactionGoesOnIfItCannotRecordATurn(t *testing.T) {
	twoProcesses(t, func(t *testing.T, a, b process) {
		db := newDB(t, withoutWrites{a.store})
		bank := txOpen(t, db)
		runs := 0
		ok(t, db.View(t.Context(), func(ctx context.Context) error {
			runs++
			err := errorOf(bank.GetMany(ctx, []int{1, 2}))
			if runs < 12 {
				ok(t, b.add(t.Context(), 1, 1))
			}
			return err
		}))
		qEqual(t, runs, 12)
	})
}

func TestTurnsTakeNothingFromTheLimitOnACommit(t *testing.T) {
	store := servertest.Open(t, servertest.Shared(t, servertest.Etcd).URL(), stores.Options{})
	accounts := make([]*txAccount, store.Capabilities().MaxBatchOps-1) // and one operation for the entity
	for i := range accounts {
		accounts[i] = &txAccount{ID: i + 1}
	}
	ok(t, txOpen(t, newDB(t, store)).Put(t.Context(), accounts...))
}
