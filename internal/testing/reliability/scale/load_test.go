package scale

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/lazy"
	"github.com/kvmap/kvmap/mapper"
)

type account struct {
	_       struct{} `kv:"entity=accounts"`
	ID      int      `kv:"key"`
	Balance int      `kv:"index"`
}

type order struct {
	_         struct{}          `kv:"entity=orders"`
	ID        int               `kv:"key"`
	Code      string            `kv:"unique"`
	AccountID int               `kv:"ref=accounts,ondelete=restrict"`
	Account   lazy.One[account] `kv:"join=AccountID"`
}

type session struct {
	_     struct{}  `kv:"entity=sessions"`
	ID    int       `kv:"key"`
	Token string    `kv:"unique"`
	Until time.Time `kv:"expires"`
	State []byte
}

const (
	accountCount, opening = 50, 1000
	// orderCount is more than a query reads at once, so that one is left midway.
	orderCount   = 1500
	sessionBytes = 32 << 10
	sessionLife  = 50 * time.Millisecond
)

// shop is a mixed load whose live data stays the same size, while its keys and
// indexed values are ever new.
type shop struct {
	db       *mapper.DB
	accounts *mapper.Collection[account, int]
	orders   *mapper.Collection[order, int]
	sessions *mapper.Collection[session, int]
	visits   *kv.Counters
	locks    *kv.Locks

	serial atomic.Int64
	held   [2]atomic.Bool
}

func newShop(t *testing.T, db *mapper.DB) *shop {
	s := &shop{db: db, accounts: register[account](t, db), orders: register[order](t, db), sessions: register[session](t, db)}
	var err error
	s.visits, err = kv.OpenCounters(t.Context(), db, "visits")
	ok(t, err)
	s.locks, err = kv.OpenLocks(t.Context(), db, kv.Lease(time.Hour))
	ok(t, err)
	ok(t, db.Update(t.Context(), func(ctx context.Context) (err error) {
		for id := 1; id <= accountCount && err == nil; id++ {
			err = s.accounts.Put(ctx, &account{ID: id, Balance: opening})
		}
		for i := 0; i < orderCount && err == nil; i++ {
			err = s.orders.Put(ctx, s.newOrder())
		}
		return err
	}))
	return s
}

func (s *shop) newOrder() *order {
	id := int(s.serial.Add(1))
	return &order{ID: id, Code: code(id), AccountID: 1 + id%accountCount}
}

func code(id int) string { return fmt.Sprintf("%016x", rand.NewPCG(*seed, uint64(id)).Uint64()) }

// actions are what a client does, in turn. The ctx outlives them, so that what
// they leave tied to it stays.
var actions = []func(*shop, context.Context, *rand.Rand) error{
	(*shop).replaceOrder, (*shop).signIn, (*shop).transfer, (*shop).giveUp, (*shop).abandonQuery,
	(*shop).cancelQuery, (*shop).cancelWrite, (*shop).readCached, (*shop).lock, (*shop).visit,
}

func (s *shop) replaceOrder(ctx context.Context, _ *rand.Rand) error {
	return s.db.Update(ctx, func(ctx context.Context) error {
		oldest, err := s.orders.Where().First(ctx)
		if err != nil {
			return err
		}
		return errors.Join(s.orders.Delete(ctx, oldest.ID), s.orders.Insert(ctx, s.newOrder()))
	})
}

func (s *shop) signIn(ctx context.Context, random *rand.Rand) error {
	id := int(s.serial.Add(1))
	state := make([]byte, sessionBytes)
	for i := range state {
		state[i] = byte(random.Uint32()) // which no engine can compress
	}
	if err := s.sessions.Put(ctx, &session{ID: id, Token: code(id), Until: time.Now().Add(sessionLife), State: state}); err != nil {
		return err
	}
	_, err := s.sessions.Get(ctx, id) // into the cache
	return allow(err, mapper.ErrNotFound)
}

func (s *shop) transfer(ctx context.Context, random *rand.Rand) error {
	from := 1 + random.IntN(3)
	to := 1 + random.IntN(accountCount)
	amount := random.IntN(100)
	return s.db.Update(ctx, func(ctx context.Context) error {
		return errors.Join(s.pay(ctx, from, -amount), s.pay(ctx, to, amount))
	})
}

func (s *shop) pay(ctx context.Context, id, amount int) error {
	_, err := s.accounts.Modify(ctx, id, func(a *account) error {
		a.Balance += amount
		return nil
	})
	return err
}

var errGivenUp = errors.New("given up")

func (s *shop) giveUp(ctx context.Context, _ *rand.Rand) error {
	return demand(s.db.Update(ctx, func(ctx context.Context) error { return errors.Join(s.pay(ctx, 1, 1), errGivenUp) }), errGivenUp)
}

func (s *shop) cancelWrite(ctx context.Context, _ *rand.Rand) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return demand(s.db.Update(ctx, func(ctx context.Context) error {
		defer cancel()
		return s.pay(ctx, 2, 1)
	}), context.Canceled)
}

// abandonQuery loads one lazy field, and leaves the rest of them and of the query.
func (s *shop) abandonQuery(ctx context.Context, _ *rand.Rand) error {
	for o, err := range s.orders.Where(mapper.Gt("Code", "")).OrderBy("Code").All(ctx) {
		if err != nil {
			return err
		}
		a, err := o.Account.Get(ctx)
		if err == nil && (a.ID != o.AccountID || o.Code != code(o.ID)) {
			err = fmt.Errorf("the order %+v has the account %+v", o, a)
		}
		return err
	}
	return errors.New("there are no orders")
}

func (s *shop) cancelQuery(ctx context.Context, _ *rand.Rand) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, err := range s.orders.With("Account").Where().All(ctx) {
		cancel()
		if err != nil {
			return allow(err, context.Canceled)
		}
	}
	return errors.New("a cancelled query ran to its end")
}

func (s *shop) readCached(ctx context.Context, random *rand.Rand) error {
	id := 1 + random.IntN(accountCount)
	a, err := s.accounts.Get(ctx, id)
	if err == nil && a.ID != id {
		err = fmt.Errorf("account %d is %+v", id, a)
	}
	return err
}

// lock takes one of a few locks, since each name keeps a record for good. While
// it holds that, it begins to wait for it and gives up.
func (s *shop) lock(ctx context.Context, random *rand.Rand) error {
	i := random.IntN(len(s.held))
	lock, err := s.locks.Lock(ctx, code(i))
	if err != nil {
		return err
	}
	return lock.Run(ctx, func(ctx context.Context) error {
		if s.held[i].Swap(true) {
			return errors.New("a lock has two holders")
		}
		defer s.held[i].Store(false)
		ctx, cancel := context.WithTimeout(ctx, time.Millisecond)
		defer cancel()
		_, err := s.locks.Lock(ctx, code(i))
		return demand(err, context.DeadlineExceeded)
	})
}

func (s *shop) visit(ctx context.Context, _ *rand.Rand) error {
	n, err := s.visits.Add(ctx, code(int(s.serial.Add(1))), 1, kv.TTL(sessionLife))
	if err == nil && n != 1 {
		err = fmt.Errorf("a new counter is at %d", n)
	}
	return err
}

func allow(err, kind error) error {
	if errors.Is(err, kind) {
		return nil
	}
	return err
}

func demand(err, kind error) error {
	if err == nil {
		return fmt.Errorf("no error, where one was due: %w", kind)
	}
	return allow(err, kind)
}

// audit checks that the load has lost and gained nothing.
func (s *shop) audit(t *testing.T) {
	accounts, err := s.accounts.Where().List(t.Context())
	ok(t, err)
	sum := 0
	for _, a := range accounts {
		sum += a.Balance
	}
	orders, err := s.orders.Where().Count(t.Context())
	ok(t, err)
	if hits := s.db.CacheStats().Hits; sum != accountCount*opening || orders != orderCount || hits == 0 {
		t.Errorf("the balances come to %d, and there are %d orders and %d hits of the cache", sum, orders, hits)
	}
	verify(t, s.db)
}
