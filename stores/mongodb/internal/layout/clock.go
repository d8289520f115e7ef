package layout

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

// clockLife is how long a reading of the server's clock is carried forward.
const clockLife = 10 * time.Second

// Clock tells the server's time, to within a round trip. It is safe for concurrent use.
type Clock struct {
	db   *mongo.Database
	last atomic.Pointer[reading]
}

type reading struct {
	server time.Time
	local  time.Time // when the server's answer came
}

// Now returns the server's time in Unix milliseconds. It makes a request, outside any session
// that ctx has, if the last one is old. So call it only where something expires.
func (c *Clock) Now(ctx context.Context) (int64, error) {
	last := c.last.Load()
	// The wall clock is asked too, since the monotonic one stands still while the machine sleeps.
	if last == nil || time.Since(last.local) > clockLife || time.Since(last.local.Round(0)).Abs() > clockLife {
		if _, err := c.Hello(ctx); err != nil {
			return 0, err
		}
		last = c.last.Load()
	}
	return last.server.Add(time.Since(last.local)).UnixMilli(), nil
}

// Hello returns the server's answer to the command hello, and sets the clock by it.
func (c *Clock) Hello(ctx context.Context) (bson.Raw, error) {
	reply, err := c.db.RunCommand(WithoutSession(ctx), bson.D{{Key: "hello", Value: 1}}).Raw()
	if err != nil {
		return nil, err
	}
	millis, ok := reply.Lookup("localTime").DateTimeOK()
	if !ok {
		return nil, errors.New("the server does not tell its time")
	}
	// The server rounds down. Rounding up makes an entry absent once its expiry has passed there.
	c.last.Store(&reading{server: time.UnixMilli(millis + 1), local: time.Now()})
	return reply, nil
}

// WithoutSession hides the session that ctx may have, such as one of the application's.
func WithoutSession(ctx context.Context) context.Context {
	if mongo.SessionFromContext(ctx) == nil {
		return ctx
	}
	return mongo.NewSessionContext(ctx, nil)
}
