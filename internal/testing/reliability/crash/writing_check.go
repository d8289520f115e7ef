package crash

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kvmap/kvmap/mapper"
)

func checkOrders(ctx context.Context, db *mapper.DB, log *Log) (bool, error) {
	s, err := openShop(ctx, db)
	if err != nil {
		return false, err
	}
	if err := errors.Join(s.check(ctx, log), verify(ctx, db)); err != nil {
		return false, err
	}
	// One more order shows that the store takes writes, and reuses no auto key.
	if err := s.transact(ctx, 0, log.Add); err != nil {
		return false, err
	}
	given := map[int64]bool{}
	for _, key := range log.keys {
		if given[key] {
			return false, fmt.Errorf("the auto key %d was given twice", key)
		}
		given[key] = true
	}
	return false, nil
}

// check works out every record from the writers' tallies, and compares the
// store with that.
func (s shop) check(ctx context.Context, log *Log) error {
	var orders []*order
	var lines []*line
	var tickets []*ticket
	wantShared := 0
	for writer := range writers {
		count, err := s.tallies.read(ctx, writer)
		if err != nil {
			return err
		}
		if err := log.checkWriteCount(writer, count); err != nil {
			return err
		}
		for n := max(count-ordersKept, 0) + 1; n <= count; n++ {
			o := newOrder(writer, n)
			if o.ID, err = s.keyOf(ctx, o, log); err != nil {
				return fmt.Errorf("order %d of writer %d: %w", n, writer, err)
			}
			orders = append(orders, o)
			lines = append(lines, linesOf(o)...)
		}
		wantShared += count / sharedEvery
		if count > 0 {
			tickets = append(tickets, lastingTicket(writer, count))
		}
	}
	slices.SortFunc(orders, func(a, b *order) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(lines, func(a, b *line) int { return cmp.Compare(a.Name, b.Name) })
	n, err := s.tallies.read(ctx, sharedTally)
	if err != nil {
		return err
	}
	return errors.Join(
		checkEqual(&tally{N: n}, &tally{N: wantShared}),
		checkQuery(ctx, s.orders.Where(), orders),
		checkQuery(ctx, s.lines.Where(), lines),
		checkQuery(ctx, s.tickets.Where(), tickets),
	)
}

// keyOf returns the key that was acknowledged for an order. If the order was in
// doubt, it returns the key that the store has.
func (s shop) keyOf(ctx context.Context, o *order, log *Log) (int64, error) {
	if key, ok := log.keys[writeID{o.Tally - 1, o.N}]; ok {
		return key, nil
	}
	stored, err := s.orders.Where(mapper.Eq("Slot", o.Slot)).First(ctx)
	if err != nil {
		return 0, err
	}
	return stored.ID, nil
}
