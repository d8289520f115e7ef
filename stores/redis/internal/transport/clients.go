package transport

import (
	"context"

	"github.com/redis/rueidis"
)

// clients are the ways to one server or cluster.
type clients struct {
	// main has the shared and the exclusive connections.
	main rueidis.Client
	// direct is nil but for the store's own client to a single server. With Sentinel or on a cluster,
	// only main knows where the primaries are.
	direct *directPool
}

func dialClients(ctx context.Context, option rueidis.ClientOption) (*clients, error) {
	main, err := newClient(ctx, option)
	if err != nil {
		return nil, err
	}
	if main.Mode() != rueidis.ClientModeStandalone {
		return &clients{main: main}, nil
	}
	return &clients{main: main, direct: newDirectPool(option)}, nil
}

func (c *clients) close() {
	c.main.Close()
	if c.direct != nil {
		c.direct.close()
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
		return nil, markUnavailable(ctx, err)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
