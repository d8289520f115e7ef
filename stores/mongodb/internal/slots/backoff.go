package slots

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	shortestPause = time.Millisecond
	longestPause  = 64 * time.Millisecond
)

// Backoff makes random pauses that grow. Its zero value is ready.
type Backoff struct{ limit time.Duration }

// Wait pauses, or returns the error of ctx.
func (b *Backoff) Wait(ctx context.Context) error {
	b.limit = min(max(2*b.limit, shortestPause), longestPause)
	select {
	case <-time.After(b.limit/4 + rand.N(b.limit*3/4)):
		return ctx.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}
