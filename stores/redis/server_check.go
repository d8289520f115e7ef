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

// serverCheck remembers the server that passed inspection, by its run_id, which a restart changes.
// Every request makes sure that it has reached that server, and that this is still a primary. So a
// connection that has come to lead to another server can do no harm.
type serverCheck struct {
	config   Config
	approved atomic.Pointer[approvedServer] // nil while there is none
}

// maxInspections bounds the tries of a call whose requests keep reaching a server that was not
// inspected.
const maxInspections = 3

var (
	errUninspected         = errors.New("the server has restarted, or is not the primary")
	errServerKeepsChanging = stores.Errorf(stores.ErrUnavailable,
		"requests to Redis keep reaching different servers: the address must lead to one primary")
)

// onApproved calls request with the approved server. If that returns errUninspected it must have
// changed nothing, and is called again after an inspection.
func (s *serverCheck) onApproved(ctx context.Context, c *transport.Conn, request func(*approvedServer) error) error {
	for try := 1; try <= maxInspections; try++ {
		server, err := s.approve(ctx, c)
		if err != nil {
			return err
		}
		if err := request(server); !errors.Is(err, errUninspected) {
			return err
		}
		s.revoke(server)
		// The inspection reached one server and the request another. After an address has moved, older
		// connections stay with the old server.
		if try > 1 && !c.UsesSentinel() {
			c.Redial(ctx)
		}
	}
	return errServerKeepsChanging
}

// approve returns the approved server. If there is none, it inspects the server first.
func (s *serverCheck) approve(ctx context.Context, c *transport.Conn) (*approvedServer, error) {
	if server := s.approved.Load(); server != nil {
		return server, nil
	}
	runID, err := s.findPrimary(ctx, c)
	if errors.Is(err, stores.ErrUnsupported) {
		return nil, fmt.Errorf("the server has changed since the store was opened: %w", err)
	}
	if err != nil {
		return nil, err
	}
	server := &approvedServer{runID: runID}
	s.approved.Store(server)
	return server, nil
}

// revoke withdraws a server's approval, unless another has been approved since.
func (s *serverCheck) revoke(server *approvedServer) { s.approved.CompareAndSwap(server, nil) }

// recheck inspects the approved server again, for settings that change while it runs.
func (s *serverCheck) recheck(ctx context.Context, c *transport.Conn) {
	server := s.approved.Load()
	if server == nil {
		return
	}
	if _, err := inspect(ctx, c, s.config); errors.Is(err, stores.ErrUnsupported) {
		s.revoke(server)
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
