package transport

import (
	"context"

	"github.com/redis/rueidis"
)

// Subscribe calls ready once it has subscribed to a channel, and then receive with each message,
// until ctx ends or the connection does. It returns at once if the server refuses.
//
// It has an exclusive connection, which the client pings. A shared one would be switched to
// pipelining for good.
func (c *Conn) Subscribe(ctx context.Context, channel string, ready func(), receive func(message string)) error {
	client, ok := c.dedicate(ctx)
	if !ok {
		return ctx.Err()
	}
	defer client.Close()
	ended := client.SetPubSubHooks(rueidis.PubSubHooks{OnMessage: func(m rueidis.PubSubMessage) { receive(m.Message) }})
	if err := client.Do(ctx, client.B().Subscribe().Channel(channel).Build()).Error(); err != nil {
		return err
	}
	ready()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// dedicate is the client's Dedicate with a context.
func (c *Conn) dedicate(ctx context.Context) (_ rueidis.DedicatedClient, ok bool) {
	acquired := make(chan rueidis.DedicatedClient)
	go func() {
		client, release := c.Client().Dedicate()
		select {
		case acquired <- client:
		case <-ctx.Done():
			release()
		}
	}()
	select {
	case client := <-acquired:
		return client, true
	case <-ctx.Done():
		return nil, false
	}
}
