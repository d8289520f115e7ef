// Package readahead lets other cores prepare batches of work while one uses them.
package readahead

import (
	"context"
	"errors"
	"io"
	"sync"
)

// depth is how many batches exist at a time.
const depth = 6

// slot is a batch, with the outcome of its last filling.
type slot[B any] struct {
	batch      B
	err        error
	converting sync.WaitGroup
}

// Each calls fill on another goroutine, and use with each batch that it has filled, in order.
// Batches are filled again once they are used. An error of fill is returned after its batch
// has been used, and io.EOF ends the work without one. Neither function runs after Each returns.
func Each[B any](ctx context.Context, fill, use func(*B) error) error {
	return EachConverted(ctx, fill, nil, use)
}

// EachConverted is [Each] that calls convert between fill and use, for several batches at a time.
func EachConverted[B any](ctx context.Context, fill func(*B) error, convert func(*B), use func(*B) error) error {
	free := make(chan *slot[B], depth)
	for range depth {
		free <- new(slot[B])
	}
	ready := make(chan *slot[B], depth)
	go func() {
		defer close(ready)
		for s := range free {
			err := fill(&s.batch)
			s.err = err
			if convert != nil {
				s.converting.Go(func() { convert(&s.batch) })
			}
			ready <- s
			if err != nil {
				return
			}
		}
	}()
	defer func() {
		close(free)
		for s := range ready { // waits for the goroutines
			s.converting.Wait()
		}
	}()
	for s := range ready {
		s.converting.Wait()
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := use(&s.batch); err != nil {
			return err
		}
		if s.err != nil && !errors.Is(s.err, io.EOF) {
			return s.err
		}
		free <- s
	}
	return nil
}
