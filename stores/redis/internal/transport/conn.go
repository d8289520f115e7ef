// Package transport sends commands to Redis through a rueidis client. It makes calls end with
// their context, retries reads, sends a write at most once, and bounds the requests that pile
// up when a server stalls. It knows nothing of how a store lays out its keys.
package transport

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"
)

// redialInterval is the least time between two replacements of a client.
const redialInterval = time.Second

// Conn sends commands through a client, which has many network connections. It marks no command
// read-only, so rueidis neither retries one without end nor sends it to a replica.
type Conn struct {
	*clientState
	// background keeps every request off the shared connections. Two commands at once switch such a
	// connection to pipelining for good, which slows a lone caller.
	background bool
}

// clientState is what a Conn shares with its background copy.
type clientState struct {
	current atomic.Pointer[rueidis.Client]
	// option is what the client was made from. It is nil if the client is the application's.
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

// Borrow returns a Conn on a client that belongs to someone else. Its Close leaves the client open.
func Borrow(client rueidis.Client) *Conn {
	state := &clientState{backlog: newBacklog()}
	state.current.Store(&client)
	return &Conn{clientState: state}
}

// Dial returns a Conn on a new client.
func Dial(ctx context.Context, option rueidis.ClientOption) (*Conn, error) {
	client, err := newClient(ctx, option)
	if err != nil {
		return nil, err
	}
	c := Borrow(client)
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

// Redial replaces the store's own client, since its address may lead to another
// server by now. It reports whether it did.
func (c *Conn) Redial(ctx context.Context) bool {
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

// Close closes the client, unless it is borrowed.
func (c *Conn) Close() {
	if c.owned() {
		c.Client().Close()
		c.closing.Wait()
	}
}

// InBackground returns a Conn on the same client for background work, which stays off the
// connections that callers share.
func (c *Conn) InBackground() *Conn {
	return &Conn{clientState: c.clientState, background: true}
}

// UseShardBacklogs gives each primary of a cluster its own bound on requests under way. Call it
// before the Conn is shared, and then tell it the primaries with [Conn.AssignSlots].
func (c *Conn) UseShardBacklogs() { c.shards = newShardBacklogs() }

// AssignSlots records that the primary at addr has the slots from first to last.
func (c *Conn) AssignSlots(addr string, first, last int) { c.shards.assign(addr, first, last) }

// Client returns the current client, which [Conn.Redial] may replace.
func (c *Conn) Client() rueidis.Client { return *c.current.Load() }

// IsCluster reports whether the client talks to a whole Redis Cluster.
func (c *Conn) IsCluster() bool { return c.Client().Mode() == rueidis.ClientModeCluster }

// UsesSentinel reports whether the client finds its primary through Sentinel.
func (c *Conn) UsesSentinel() bool { return c.Client().Mode() == rueidis.ClientModeSentinel }

func (c *Conn) owned() bool { return c.option != nil }
