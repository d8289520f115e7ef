package remote

import (
	"context"
	"errors"
	"iter"

	"github.com/kvmap/kvmap/stores"
)

// FollowLog implements [stores.LogFollower]. A follower counts as a call under way except while
// it yields, and Close cancels it. So Close waits for the engine, but never for the follower's caller.
func (g *guard) FollowLog(ctx context.Context, start stores.LogStart) iter.Seq2[stores.LogEntry, error] {
	return func(yield func(stores.LogEntry, error) bool) {
		if err := g.follow(ctx, start, yield); err != nil {
			yield(stores.LogEntry{}, err)
		}
	}
}

func (g *guard) follow(ctx context.Context, start stores.LogStart, yield func(stores.LogEntry, error) bool) error {
	if err := g.enter(ctx); err != nil {
		return err
	}
	entered := true
	defer func() {
		if entered {
			g.calls.RUnlock()
		}
	}()

	following, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(g.open, cancel)()

	for entry, err := range stores.FollowLog(following, g.engine, start) {
		if err != nil {
			if g.closed.Load() && (ctx.Err() == nil || !errors.Is(err, ctx.Err())) {
				return errClosed
			}
			return err
		}
		entered = false
		g.calls.RUnlock()
		if !yield(entry, nil) {
			return nil
		}
		if err := g.enter(ctx); err != nil {
			return err
		}
		entered = true
	}
	return nil
}
