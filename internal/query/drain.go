package query

import (
	"context"

	"github.com/kvmap/kvmap/internal/txn"
)

// Consumer is Rows that take back the results which they have made, so that nobody holds them all.
type Consumer[R any] interface {
	Rows[R]
	// Consume takes a chunk, and must not keep it. It may call the store.
	Consume(ctx context.Context, rows []R) error
}

// Drain passes every result to consumer, which has made them. If the plan's Spec is Counting
// and takes all results, each chunk is consumed before the next is read, and a large scan
// may be divided among the Rows of NewRows, which must be Consumers too.
func (c *Cursor[R]) Drain(ctx context.Context, r txn.Reader, consumer Consumer[R]) error {
	if spec := &c.Plan.Spec; spec.Counting && !spec.Limited && spec.Offset == 0 {
		c.start()
		if c.beginParallel() {
			defer c.endParallel()
		}
		return c.drainInAnyOrder(ctx, r, consumer)
	}
	for !c.done {
		rows, err := c.Next(ctx, r)
		if err != nil {
			return err
		}
		if err := consumer.Consume(ctx, rows); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cursor[R]) drainInAnyOrder(ctx context.Context, r txn.Reader, consumer Consumer[R]) error {
	c.parallel.draining = true
	for !c.source.exhausted {
		c.chunk = chunk[R]{rows: c.rows[:0]}
		if err := c.readChunk(ctx, r); err != nil {
			return err
		}
		if err := consumer.Consume(ctx, c.rows); err != nil {
			return err
		}
	}
	return ctx.Err()
}
