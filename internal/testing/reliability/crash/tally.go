package crash

import (
	"context"
	"errors"

	"github.com/kvmap/kvmap/mapper"
)

// tally counts an actor's transactions. All else follows from the count, so a
// check knows every record that the store must have.
type tally struct {
	_  struct{} `kv:"entity=tallies"`
	ID int      `kv:"key"` // the actor, plus one
	N  int
}

type tallies struct {
	*mapper.Collection[tally, int]
	db *mapper.DB
}

func openTallies(ctx context.Context, db *mapper.DB) (tallies, error) {
	c, err := mapper.Register[tally, int](ctx, db)
	if err != nil {
		return tallies{}, err
	}
	return tallies{Collection: c, db: db}, nil
}

func (c tallies) read(ctx context.Context, actor int) (int, error) {
	t, err := c.Get(ctx, actor+1)
	if errors.Is(err, mapper.ErrNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return t.N, nil
}

// increment adds one to an actor's tally, and returns the sum.
func (c tallies) increment(ctx context.Context, actor int) (int, error) {
	n, err := c.read(ctx, actor)
	if err != nil {
		return 0, err
	}
	if err := c.Put(ctx, &tally{ID: actor + 1, N: n + 1}); err != nil {
		return 0, err
	}
	return n + 1, nil
}

// transact runs fn as an actor's next transaction, its nth, and emits events for how
// that began and ended. fn returns the auto key that it was given, or 0.
func (c tallies) transact(
	ctx context.Context, actor int, emit func(Event), fn func(ctx context.Context, n int) (key int64, err error),
) error {
	emit(Event{Kind: began, Actor: actor})
	ack := Event{Kind: acked, Actor: actor}
	err := c.db.Update(ctx, func(ctx context.Context) (err error) {
		ack.N, err = c.increment(ctx, actor)
		if err != nil {
			return err
		}
		ack.Key, err = fn(ctx, ack.N)
		return err
	})
	if errors.Is(err, mapper.ErrUnknownOutcome) {
		return err // it stays in doubt
	}
	if err != nil {
		emit(Event{Kind: refused, Actor: actor})
		return err
	}
	emit(ack)
	return nil
}
