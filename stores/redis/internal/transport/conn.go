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
	// background keeps every request on exclusive connections. Two commands at once switch a shared
	// one to pipelining for good, which slows a lone caller.
	background bool
}

// clientState is what a Conn shares with its background copy.
type clientState struct {
	current atomic.Pointer[clients]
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
func Borrow(client rueidis.Client) *Conn { return newConn(&clients{main: client}, nil) }

func newConn(current *clients, option *rueidis.ClientOption) *Conn {
	state := &clientState{option: option, backlog: newBacklog()}
	state.current.Store(current)
	return &Conn{clientState: state}
}

// Dial returns a Conn on a new client.
func Dial(ctx context.Context, option rueidis.ClientOption) (*Conn, error) {
	dialed, err := dialClients(ctx, option)
	if err != nil {
		return nil, err
	}
	return newConn(dialed, &option), nil
}

// Redial replaces the store's own client, since its address may lead to another
// server by now. It reports whether it did.
func (c *Conn) Redial(ctx context.Context) bool {
	if !c.Owned() || !c.redialing.TryLock() {
		return false
	}
	defer c.redialing.Unlock()
	if time.Since(c.redialed) < redialInterval {
		return false
	}
	c.redialed = time.Now()
	dialed, err := dialClients(ctx, *c.option)
	if err != nil {
		return false
	}
	old := c.current.Swap(dialed)
	c.closing.Go(old.close)
	return true
}

// Close closes the client, unless it is borrowed.
func (c *Conn) Close() {
	if c.Owned() {
		c.current.Load().close()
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
func (c *Conn) Client() rueidis.Client { return c.current.Load().main }

// IsCluster reports whether the client talks to a whole Redis Cluster.
func (c *Conn) IsCluster() bool { return c.Client().Mode() == rueidis.ClientModeCluster }

// UsesSentinel reports whether the client finds its primary through Sentinel.
func (c *Conn) UsesSentinel() bool { return c.Client().Mode() == rueidis.ClientModeSentinel }

// Owned reports whether the client is the store's own, and not the application's.
func (c *Conn) Owned() bool { return c.option != nil }
