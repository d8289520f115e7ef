package crash

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/kvmap/kvmap/mapper"
)

const (
	writers = 4
	// Each writer runs this many transactions, and keeps only its latest orders.
	transactionsPerRun = 12
	ordersKept         = 5
	// Every sharedEvery-th transaction also increments a tally that all writers share,
	// so that they conflict.
	sharedEvery = 3
	sharedTally = writers
)

var farFuture = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

type order struct {
	_     struct{} `kv:"entity=orders"`
	ID    int64    `kv:"key,auto"`
	Tally int      `kv:"ref=tallies,ondelete=restrict"`
	N     int      `kv:"index"`
	// Slot passes from the order that is deleted to the one that is added.
	Slot string `kv:"unique"`
	Note string
}

func newOrder(writer, n int) *order {
	repeats := 10
	if n%7 == 0 {
		repeats = 8000 // many pages, and more than a block of Pebble's log
	}
	return &order{
		Tally: writer + 1,
		N:     n,
		Slot:  fmt.Sprint(writer, "/", n%ordersKept),
		Note:  strings.Repeat(fmt.Sprint(writer, n, ";"), repeats),
	}
}

type line struct {
	_     struct{} `kv:"entity=lines,codec=json"`
	Name  string   `kv:"key"`
	Order int64    `kv:"ref=orders,ondelete=cascade"`
}

func linesOf(o *order) []*line {
	return []*line{
		{Name: fmt.Sprint(o.Tally, "/", o.N, "a"), Order: o.ID},
		{Name: fmt.Sprint(o.Tally, "/", o.N, "b"), Order: o.ID},
	}
}

type ticket struct {
	_     struct{}  `kv:"entity=tickets"`
	Name  string    `kv:"key"`
	N     int       `kv:"index"`
	Until time.Time `kv:"expires"`
}

func lastingTicket(writer, n int) *ticket {
	return &ticket{Name: fmt.Sprint(writer), N: n, Until: farFuture.AddDate(0, 0, n)}
}

// shop is the collections of the writing activity.
type shop struct {
	tallies tallies
	orders  *mapper.Collection[order, int64]
	lines   *mapper.Collection[line, string]
	tickets *mapper.Collection[ticket, string]
}

func openShop(ctx context.Context, db *mapper.DB) (s shop, err error) {
	if s.tallies, err = openTallies(ctx, db); err != nil {
		return shop{}, err
	}
	if s.orders, err = mapper.Register[order, int64](ctx, db); err != nil {
		return shop{}, err
	}
	if s.lines, err = mapper.Register[line, string](ctx, db); err != nil {
		return shop{}, err
	}
	if s.tickets, err = mapper.Register[ticket, string](ctx, db); err != nil {
		return shop{}, err
	}
	return s, nil
}

func writeOrders(ctx context.Context, db *mapper.DB, emit func(Event)) error {
	s, err := openShop(ctx, db)
	if err != nil {
		return err
	}
	emit(Event{Kind: Working})
	var fns []func() error
	for writer := range writers {
		fns = append(fns, func() error { return s.runWriter(ctx, writer, emit) })
	}
	return runConcurrently(fns...)
}

func (s shop) runWriter(ctx context.Context, writer int, emit func(Event)) error {
	for i := 1; i <= transactionsPerRun; i++ {
		err := s.transact(ctx, writer, emit)
		if i%3 == 0 {
			time.Sleep(time.Second) // to wake together with the sweep of expired records
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s shop) transact(ctx context.Context, writer int, emit func(Event)) error {
	return s.tallies.transact(ctx, writer, emit, func(ctx context.Context, n int) (int64, error) {
		if n%sharedEvery == 0 {
			if _, err := s.tallies.increment(ctx, sharedTally); err != nil {
				return 0, err
			}
		}
		o := newOrder(writer, n)
		err := s.place(ctx, writer, o)
		return o.ID, err
	})
}

// place replaces the order in o's slot, whose lines go with it. It also writes a
// ticket that soon expires, and one that lasts.
func (s shop) place(ctx context.Context, writer int, o *order) error {
	if _, err := s.orders.Where(mapper.Eq("Slot", o.Slot)).Delete(ctx); err != nil {
		return err
	}
	if err := s.orders.Insert(ctx, o); err != nil {
		return err
	}
	if err := s.lines.Insert(ctx, linesOf(o)...); err != nil {
		return err
	}
	brief := &ticket{Name: fmt.Sprint(writer, "/", o.N), N: o.N, Until: time.Now().Add(time.Second / 2)}
	return s.tickets.Put(ctx, brief, lastingTicket(writer, o.N))
}
