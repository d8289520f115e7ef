// Package readahead lets one core prepare batches of work while another uses them.
package readahead

import (
	"context"
	"errors"
	"io"
)

// depth is how many batches exist at a time.
const depth = 4

// Each calls fill on another goroutine, and use with each batch that it has filled, in order.
// Batches are filled again once they are used. An error of fill is returned after its batch
// has been used, and io.EOF ends the work without one. Neither function runs after Each returns.
func Each[B any](ctx context.Context, fill, use func(*B) error) error {
	type filled struct {
		batch *B
		err   error
	}
	free := make(chan *B, depth)
	for range depth {
		free <- new(B)
	}
	ready := make(chan filled, depth)
	go func() {
		defer close(ready)
		for batch := range free {
			err := fill(batch)
			ready <- filled{batch, err}
			if err != nil {
				return
			}
		}
	}()
	defer func() {
		close(free)
		for range ready { // waits for the goroutine
		}
	}()
	for next := range ready {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := use(next.batch); err != nil {
			return err
		}
		if next.err != nil && !errors.Is(next.err, io.EOF) {
			return next.err
		}
		free <- next.batch
	}
	return nil
}
