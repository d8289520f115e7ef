package redis

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/redis/internal/transport"
)

const (
	// failoverWait is how long a call waits for a Sentinel client to move to the new primary.
	failoverWait  = 2 * sentinelRefresh
	failoverPause = 50 * time.Millisecond
)

// serverCheck remembers the run_id of the server that passed inspection. A restart changes that ID.
// Every script receives it, and does nothing if the server has another or is a replica. So a
// connection that has come to lead to another server can do no harm.
type serverCheck struct {
	config Config
	runID  atomic.Pointer[string] // nil while no server is approved
}

// approvedRunID returns the ID of the approved server. If there is none, it inspects the server
// first.
func (s *serverCheck) approvedRunID(ctx context.Context, c *transport.Conn) (*string, error) {
	if runID := s.runID.Load(); runID != nil {
		return runID, nil
	}
	id, err := s.findPrimary(ctx, c)
	if errors.Is(err, stores.ErrUnsupported) {
		return nil, fmt.Errorf("the server has changed since the store was opened: %w", err)
	}
	if err != nil {
		return nil, err
	}
	s.runID.Store(&id)
	return &id, nil
}

// revoke withdraws an ID that approvedRunID returned, unless another has been approved since.
func (s *serverCheck) revoke(runID *string) { s.runID.CompareAndSwap(runID, nil) }

// recheck inspects the approved server again, for settings that change while it runs.
func (s *serverCheck) recheck(ctx context.Context, c *transport.Conn) {
	runID := s.runID.Load()
	if runID == nil {
		return
	}
	if _, err := inspect(ctx, c, s.config); errors.Is(err, stores.ErrUnsupported) {
		s.revoke(runID)
	}
}

// findPrimary inspects the server. If that is a replica, it lets the client reach another server
// and inspects that one.
func (s *serverCheck) findPrimary(ctx context.Context, c *transport.Conn) (string, error) {
	runID, err := inspect(ctx, c, s.config)
	if !errors.Is(err, errReplica) {
		return runID, err
	}
	if c.UsesSentinel() {
		return s.awaitFailover(ctx, c)
	}
	if c.Redial(ctx) {
		return inspect(ctx, c, s.config)
	}
	return "", err
}

// awaitFailover inspects the server until it is no longer a replica, for up to failoverWait.
func (s *serverCheck) awaitFailover(ctx context.Context, c *transport.Conn) (string, error) {
	deadline := time.Now().Add(failoverWait)
	for time.Now().Before(deadline) {
		select {
		case <-ctx.Done():
			return "", fmt.Errorf("wait for Sentinel to name the new primary: %w", ctx.Err())
		case <-time.After(failoverPause):
		}
		runID, err := inspect(ctx, c, s.config)
		if !errors.Is(err, errReplica) {
			return runID, err
		}
	}
	return "", errNoPrimary
}
