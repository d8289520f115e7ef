package redis

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/kvmap/kvmap/stores"
)

const (
	// failoverWait is how long a call waits for a Sentinel client to move to the new primary.
	failoverWait  = 2 * sentinelRefresh
	failoverPause = 50 * time.Millisecond
)

// approval holds the run_id of the server that passed inspection, which a restart
// changes. Every script is given it, and does nothing on another run or on a replica.
// So no request depends on what its connection led to when it was opened.
type approval struct {
	config Config
	run    atomic.Pointer[string] // nil while no server is approved
}

// current returns the approved run. If there is none, it inspects the server.
func (a *approval) current(ctx context.Context, c *conn) (*string, error) {
	if run := a.run.Load(); run != nil {
		return run, nil
	}
	id, err := a.findPrimary(ctx, c)
	if errors.Is(err, stores.ErrUnsupported) {
		return nil, fmt.Errorf("the server has changed since the store was opened: %w", err)
	}
	if err != nil {
		return nil, err
	}
	a.run.Store(&id)
	return &id, nil
}

// revoke withdraws a run that current returned, unless another has been approved since.
func (a *approval) revoke(run *string) { a.run.CompareAndSwap(run, nil) }

// review inspects the approved server again, for settings that change while it runs.
func (a *approval) review(ctx context.Context, c *conn) {
	run := a.run.Load()
	if run == nil {
		return
	}
	if _, err := inspect(ctx, c, a.config); errors.Is(err, stores.ErrUnsupported) {
		a.revoke(run)
	}
}

// findPrimary is inspect, but gives the client a chance to get away from a replica.
func (a *approval) findPrimary(ctx context.Context, c *conn) (string, error) {
	run, err := inspect(ctx, c, a.config)
	if !errors.Is(err, errReplica) {
		return run, err
	}
	if c.usesSentinel() {
		return a.awaitFailover(ctx, c)
	}
	if c.redial(ctx) {
		return inspect(ctx, c, a.config)
	}
	return "", err
}

func (a *approval) awaitFailover(ctx context.Context, c *conn) (string, error) {
	for deadline := time.Now().Add(failoverWait); time.Now().Before(deadline); {
		select {
		case <-ctx.Done():
			return "", fmt.Errorf("wait for Sentinel to name the new primary: %w", ctx.Err())
		case <-time.After(failoverPause):
		}
		run, err := inspect(ctx, c, a.config)
		if !errors.Is(err, errReplica) {
			return run, err
		}
	}
	return "", errNoPrimary
}
