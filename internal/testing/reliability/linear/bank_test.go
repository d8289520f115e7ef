package linear

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

const (
	walletCount = 12
	tellerCount = 3
	bookCount   = 2
)

// wallet starts with a balance of 0.
type wallet struct {
	_       struct{} `kv:"entity=wallets"`
	ID      int      `kv:"key"`
	Balance int
}

// receipt is written with the transfer that it describes.
type receipt struct {
	_                struct{} `kv:"entity=receipts"`
	ID               int64    `kv:"key"`
	From, To, Amount int
	// Book is 0 for none. Number is one more than the receipts that the book had. Transfers
	// between different wallets share no key, so only a range check keeps the numbers distinct.
	Book   int `kv:"index"`
	Number int
}

// teller is a client of the bank, with a connection of its own.
type teller struct {
	db       *mapper.DB
	wallets  *mapper.Collection[wallet, int]
	receipts *mapper.Collection[receipt, int64]
}

// bank moves money between wallets. Its calls wait out a fault, where those of a history give up.
type bank struct {
	t            *testing.T
	tellers      []*teller
	lastID       atomic.Int64
	acknowledged atomic.Int64
	wrongTotals  atomic.Int64

	mu          sync.Mutex
	outcomes    map[int64]error // by the receipt's ID
	lastFailure error
}

func newBank(t *testing.T, open func() stores.Store) *bank {
	t.Helper()
	b := &bank{t: t, outcomes: map[int64]error{}}
	for range tellerCount {
		db, err := mapper.New(t.Context(), open())
		must(t, err)
		c := &teller{db: db}
		c.wallets, err = mapper.Register[wallet, int](t.Context(), db)
		must(t, err)
		c.receipts, err = mapper.Register[receipt, int64](t.Context(), db)
		must(t, err)
		b.tellers = append(b.tellers, c)
	}
	for id := 1; id <= walletCount; id++ {
		must(t, b.tellers[0].wallets.Put(t.Context(), &wallet{ID: id}))
	}
	return b
}

// work has the tellers make transfers until meanwhile returns.
func (b *bank) work(meanwhile func()) {
	var stop atomic.Bool
	var running sync.WaitGroup
	defer running.Wait()
	defer stop.Store(true)
	for id, c := range b.tellers {
		random := rand.New(rand.NewPCG(*seed, uint64(id)))
		running.Go(func() {
			for !stop.Load() {
				b.serve(c, random)
			}
		})
	}
	meanwhile()
}

// awaitTransfers returns once n more transfers have been acknowledged.
func (b *bank) awaitTransfers(n int64) {
	goal := b.acknowledged.Load() + n
	for deadline := time.Now().Add(hangTimeout); b.acknowledged.Load() < goal; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.t.Fatalf("seed %d: gave up waiting for transfers, after %v", *seed, b.lastFailure)
		}
	}
}

// serve makes a transfer, notes its outcome, and checks the total in a snapshot.
func (b *bank) serve(c *teller, random *rand.Rand) {
	ctx, cancel := context.WithTimeout(b.t.Context(), hangTimeout)
	defer cancel()
	pair := random.Perm(walletCount)
	r := receipt{ID: b.lastID.Add(1), From: pair[0] + 1, To: pair[1] + 1, Amount: 1 + random.IntN(1000), Book: random.IntN(bookCount + 1)}
	err := c.db.Update(ctx, func(ctx context.Context) error { return c.transfer(ctx, r) })
	b.mu.Lock()
	b.outcomes[r.ID] = err
	b.lastFailure = cmp.Or(err, b.lastFailure)
	b.mu.Unlock()
	if err != nil {
		time.Sleep(10 * time.Millisecond)
		return
	}
	b.acknowledged.Add(1)
	if total, err := c.total(ctx); err == nil && total != 0 {
		b.wrongTotals.Add(1)
	}
}

// transfer overwrites its receipt, so one that is applied twice leaves balances that the receipts do not explain.
func (c *teller) transfer(ctx context.Context, r receipt) error {
	if r.Book != 0 {
		earlier, err := c.receipts.Where(mapper.Eq("Book", r.Book)).Count(ctx)
		if err != nil {
			return err
		}
		r.Number = earlier + 1
	}
	for id, change := range map[int]int{r.From: -r.Amount, r.To: r.Amount} {
		_, err := c.wallets.Modify(ctx, id, func(w *wallet) error {
			w.Balance += change
			return nil
		})
		if err != nil {
			return err
		}
	}
	return c.receipts.Put(ctx, &r)
}

func (c *teller) total(ctx context.Context) (total int, err error) {
	err = c.db.View(ctx, func(ctx context.Context) error {
		wallets, err := c.wallets.Where().List(ctx)
		total = 0
		for _, w := range wallets {
			total += w.Balance
		}
		return err
	})
	return total, err
}

// audit checks the store against what the tellers were told, closes them, and adds the outcomes to sum.
func (b *bank) audit(sum *tally) error {
	t := b.t
	t.Helper()
	c := b.tellers[0]
	var wallets []*wallet
	var receipts []*receipt
	must(t, c.db.View(t.Context(), func(ctx context.Context) (err error) {
		if wallets, err = c.wallets.Where().List(ctx); err != nil {
			return err
		}
		receipts, err = c.receipts.Where().List(ctx)
		return err
	}))
	problems, err := c.db.Verify(t.Context())
	must(t, err)
	for _, c := range b.tellers {
		must(t, c.db.Close())
	}
	if len(problems) > 0 {
		return fmt.Errorf("the store has problems: %v", problems)
	}
	if n := b.wrongTotals.Load(); n > 0 {
		return fmt.Errorf("%d snapshots had a total other than 0", n)
	}
	return errors.Join(b.checkOutcomes(receipts, sum), checkBalances(wallets, receipts), checkNumbers(receipts))
}

func (b *bank) checkOutcomes(receipts []*receipt, sum *tally) error {
	stored := map[int64]bool{}
	for _, r := range receipts {
		stored[r.ID] = true
	}
	sum.histories++
	for id, outcome := range b.outcomes {
		switch {
		case errors.Is(outcome, mapper.ErrUnknownOutcome):
			sum.unknown++
		case outcome == nil && !stored[id]:
			return fmt.Errorf("transfer %d was acknowledged, and is lost", id)
		case outcome == nil:
			sum.answered++
		case stored[id]:
			return fmt.Errorf("transfer %d was applied, and failed with: %w", id, outcome)
		default:
			sum.failed++
		}
	}
	return nil
}

func checkBalances(wallets []*wallet, receipts []*receipt) error {
	if len(wallets) != walletCount {
		return fmt.Errorf("got %d wallets, want %d", len(wallets), walletCount)
	}
	want := map[int]int{}
	for _, r := range receipts {
		want[r.From] -= r.Amount
		want[r.To] += r.Amount
	}
	for _, w := range wallets {
		if w.Balance != want[w.ID] {
			return fmt.Errorf("wallet %d has %d, and its receipts come to %d", w.ID, w.Balance, want[w.ID])
		}
	}
	return nil
}

func checkNumbers(receipts []*receipt) error {
	books := map[int][]int{}
	for _, r := range receipts {
		books[r.Book] = append(books[r.Book], r.Number)
	}
	delete(books, 0)
	for book, numbers := range books {
		slices.Sort(numbers)
		for i, number := range numbers {
			if number != i+1 {
				return fmt.Errorf("book %d has the numbers %v, want each from 1 once", book, numbers)
			}
		}
	}
	return nil
}
