package redis

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"
)

// redialInterval is the least time between two replacements of a client.
const redialInterval = time.Second

// conn sends commands. None is marked read-only, so rueidis neither retries it
// without end nor gives it to a replica.
type conn struct {
	*clientState
	// background keeps every request off the connections that callers share. Two
	// commands at once switch one to pipelining for good, which slows a lone caller.
	background bool
}

// clientState is what the conns on one client have in common.
type clientState struct {
	current atomic.Pointer[rueidis.Client]
	// option made the client. It is nil if the client is the application's.
	option *rueidis.ClientOption

	backlog *backlog
	// shards has the backlogs of a cluster's primaries, or is nil.
	shards *shardBacklogs
	// slowUntil is the time, in Unix nanoseconds, until which replies are expected
	// to be too slow for a shared connection.
	slowUntil atomic.Int64

	redialing sync.Mutex
	redialed  time.Time
	closing   sync.WaitGroup
}

// borrow returns a conn that leaves the client open.
func borrow(client rueidis.Client) *conn {
	state := &clientState{backlog: newBacklog()}
	state.current.Store(&client)
	return &conn{clientState: state}
}

func dial(ctx context.Context, option rueidis.ClientOption) (*conn, error) {
	client, err := newClient(ctx, option)
	if err != nil {
		return nil, err
	}
	c := borrow(client)
	c.option = &option
	return c, nil
}

// newClient is rueidis.NewClient with a context.
func newClient(ctx context.Context, option rueidis.ClientOption) (rueidis.Client, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	connected := make(chan rueidis.Client)
	failed := make(chan error, 1)
	go func() {
		client, err := rueidis.NewClient(option)
		if err != nil {
			if client != nil {
				client.Close()
			}
			failed <- explainTimeout(err)
			return
		}
		select {
		case connected <- client:
		case <-ctx.Done():
			client.Close()
		}
	}()
	select {
	case client := <-connected:
		return client, nil
	case err := <-failed:
		return nil, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// redial replaces the store's own client, since its address may lead to another
// server by now. It reports whether it did.
func (c *conn) redial(ctx context.Context) bool {
	if !c.owned() || !c.redialing.TryLock() {
		return false
	}
	defer c.redialing.Unlock()
	if time.Since(c.redialed) < redialInterval {
		return false
	}
	c.redialed = time.Now()
	client, err := newClient(ctx, *c.option)
	if err != nil {
		return false
	}
	old := *c.current.Swap(&client)
	c.closing.Go(old.Close)
	return true
}

func (c *conn) close() {
	if c.owned() {
		c.client().Close()
		c.closing.Wait()
	}
}

func (c *conn) inBackground() *conn {
	return &conn{clientState: c.clientState, background: true}
}

func (c *conn) client() rueidis.Client { return *c.current.Load() }
func (c *conn) owned() bool            { return c.option != nil }
func (c *conn) sharded() bool          { return c.client().Mode() == rueidis.ClientModeCluster }
func (c *conn) usesSentinel() bool     { return c.client().Mode() == rueidis.ClientModeSentinel }
