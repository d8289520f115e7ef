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
	return tallies{c, db}, err
}

func (c tallies) read(ctx context.Context, actor int) (int, error) {
	t, err := c.Get(ctx, actor+1)
	if errors.Is(err, mapper.ErrNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return t.N, nil
}

func (c tallies) raise(ctx context.Context, actor int) (int, error) {
	n, err := c.read(ctx, actor)
	if err != nil {
		return 0, err
	}
	return n + 1, c.Put(ctx, &tally{ID: actor + 1, N: n + 1})
}

// transact makes an actor's next transaction, and tells how it ended.
func (c tallies) transact(ctx context.Context, actor int, tell func(Event), fn func(ctx context.Context, n int) (key int64, err error)) error {
	tell(Event{Kind: began, Actor: actor})
	ack := Event{Kind: acked, Actor: actor}
	err := c.db.Update(ctx, func(ctx context.Context) (err error) {
		ack.N, err = c.raise(ctx, actor)
		if err == nil {
			ack.Key, err = fn(ctx, ack.N)
		}
		return err
	})
	if err == nil {
		tell(ack)
	} else if !errors.Is(err, mapper.ErrUnknownOutcome) {
		tell(Event{Kind: refused, Actor: actor})
	}
	return err
}
