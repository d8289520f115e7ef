package transport

import (
	"context"

	"github.com/redis/rueidis"
)

// maxDirect is how many reads may be on direct connections at once.
const maxDirect = 4

// clients are the ways to one server or cluster.
type clients struct {
	// main has the shared and the exclusive connections.
	main rueidis.Client
	// direct has the direct connections, or is nil. rueidis gives a client those only in place of
	// exclusive ones that a context can end, so they need a second client.
	direct rueidis.Client
}

// dialClients makes a direct client only for a single server. With Sentinel or on a cluster it would
// have its own idea of where the primaries are.
func dialClients(ctx context.Context, option rueidis.ClientOption) (*clients, error) {
	main, err := newClient(ctx, option)
	if err != nil {
		return nil, err
	}
	if main.Mode() != rueidis.ClientModeStandalone {
		return &clients{main: main}, nil
	}
	option.DisableAutoPipelining = true
	option.BlockingPoolSize = maxDirect
	option.BlockingPoolCleanup = 0 // which would close even those in constant use
	direct, err := newClient(ctx, option)
	if err != nil {
		main.Close()
		return nil, err
	}
	return &clients{main: main, direct: direct}, nil
}

func (c *clients) close() {
	c.main.Close()
	if c.direct != nil {
		c.direct.Close()
	}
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
