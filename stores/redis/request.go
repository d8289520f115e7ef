package redis

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// A request goes one of two ways. On a shared connection it is pipelined with others,
// and rueidis breaks the connection when a reply takes sharedTimeout. On an exclusive
// one, from the pool for blocking commands, only a context ends it.
const (
	// sharedTimeout is the default of rueidis.
	sharedTimeout = 10 * time.Second
	// exclusiveTimeout, and a second for each slowestRate bytes, bounds an exclusive
	// request whose context has no deadline.
	exclusiveTimeout = 30 * time.Second
	slowestRate      = 32 << 10
	// abandonedWait is how long an exclusive request outlives its caller. Ending it
	// closes its connection, which a brief stall should not cost.
	abandonedWait = time.Second
	// slowLinkMemory is how long one slow reply keeps reads on exclusive connections.
	slowLinkMemory = time.Minute
)

// read sends commands that are safe to repeat, in one round trip to each shard. It
// tries at least twice, since an idle connection is found to be broken only when it is used.
func (c *conn) read(ctx context.Context, commands ...command) ([]rueidis.RedisMessage, error) {
	exclusive := c.background || requestSize(commands...) > largeRequest || c.linkIsSlow()
	for tries := 1; ; tries++ {
		replies, err := c.send(ctx, commands, exclusive)
		if err == nil {
			return replies, nil
		}
		again := tries == 1 || timedOutEarly(ctx, err)
		if answered(err) || ctx.Err() != nil || !again {
			return nil, fmt.Errorf("read from Redis: %w", err)
		}
		exclusive = exclusive || errors.Is(err, context.DeadlineExceeded)
	}
}

func (c *conn) readOne(ctx context.Context, cmd command) (rueidis.RedisMessage, error) {
	replies, err := c.read(ctx, cmd)
	if err != nil {
		return rueidis.RedisMessage{}, err
	}
	return replies[0], nil
}

// write sends, at most once, a command that changes nothing if it is refused. A
// cluster's redirection is a refusal, which the client follows.
func (c *conn) write(ctx context.Context, cmd command) (rueidis.RedisMessage, error) {
	// An application's client with a ConnLifetime sends again whatever is under way
	// when a shared connection expires.
	exclusive := c.background || !c.owned() || requestSize(cmd) > largeRequest || outlastsSharedTimeout(ctx)
	for {
		replies, err := c.send(ctx, []command{cmd}, exclusive)
		if err == nil {
			return replies[0], nil
		}
		if !answered(err) && !unsent(err) {
			return rueidis.RedisMessage{}, errs.New(stores.ErrUnknownOutcome, "no answer from Redis, so the write may or may not have happened: %w", err)
		}
		if !timedOutEarly(ctx, err) {
			return rueidis.RedisMessage{}, fmt.Errorf("write to Redis: %w", err)
		}
	}
}

func outlastsSharedTimeout(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && time.Until(deadline) > sharedTimeout
}

func (c *conn) linkIsSlow() bool {
	until := c.slowUntil.Load()
	return until != 0 && time.Now().UnixNano() < until
}

// send returns as soon as ctx ends. That is not left to rueidis, which ignores a
// context while it waits for a connection or for room in its queue, and lets one
// caller's deadline break the connection that others share.
func (c *conn) send(ctx context.Context, commands []command, exclusive bool) ([]rueidis.RedisMessage, error) {
	if exclusive {
		return c.backlogOf(commands).await(ctx, func() ([]rueidis.RedisMessage, error) { return c.sendExclusive(ctx, commands) })
	}
	if ctx.Done() == nil {
		return c.pipeline(ctx, commands, false)
	}
	return c.backlogOf(commands).await(ctx, func() ([]rueidis.RedisMessage, error) {
		return c.pipeline(context.WithoutCancel(ctx), commands, false)
	})
}

func (c *conn) backlogOf(commands []command) *backlog {
	if c.shards == nil {
		return c.backlog
	}
	return c.shards.of(commands)
}

func (c *conn) sendExclusive(ctx context.Context, commands []command) ([]rueidis.RedisMessage, error) {
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(abandonedWait, cancel) })
	defer stop()
	if _, ok := ctx.Deadline(); !ok {
		transfer := time.Duration(requestSize(commands...)/slowestRate) * time.Second
		defer time.AfterFunc(exclusiveTimeout+transfer, cancel).Stop()
	}

	start := time.Now()
	replies, err := c.pipeline(detached, commands, true)
	if errors.Is(err, context.Canceled) {
		return nil, timeoutError{os.ErrDeadlineExceeded}
	}
	// The client was given no deadline, so this one is its own for a connection's handshake.
	// An application's client can have others, in hooks or to renew a login.
	timeout, timedOut := errors.AsType[timeoutError](err)
	if timedOut && c.owned() && errors.Is(timeout.cause, context.DeadlineExceeded) {
		return nil, unsentError{err}
	}
	if err == nil && time.Since(start) > sharedTimeout*3/4 {
		c.slowUntil.Store(time.Now().Add(slowLinkMemory).UnixNano())
	}
	return replies, err
}

func (c *conn) pipeline(ctx context.Context, commands []command, exclusive bool) ([]rueidis.RedisMessage, error) {
	client := c.client()
	if len(commands) == 1 {
		reply, err := message(client.Do(ctx, build(client, commands[0], exclusive)))
		return []rueidis.RedisMessage{reply}, err
	}
	built := make([]rueidis.Completed, len(commands))
	for i, cmd := range commands {
		built[i] = build(client, cmd, exclusive)
	}
	replies := make([]rueidis.RedisMessage, len(commands))
	for i, result := range client.DoMulti(ctx, built...) {
		reply, err := message(result)
		if err != nil {
			return nil, err
		}
		replies[i] = reply
	}
	return replies, nil
}

func build(client rueidis.Client, cmd command, exclusive bool) rueidis.Completed {
	var built rueidis.Completed
	if exclusive {
		built = client.B().Arbitrary(cmd...).Blocking()
	} else {
		built = client.B().Arbitrary(cmd...).Build()
	}
	if client.Mode() == rueidis.ClientModeCluster {
		return built.SetSlot(cmd.route())
	}
	return built
}

// message takes a nil reply for a reply, not an error.
func message(result rueidis.RedisResult) (rueidis.RedisMessage, error) {
	reply, err := result.ToMessage()
	if err == nil || rueidis.IsRedisNil(err) {
		return reply, nil
	}
	return reply, explainTimeout(err)
}
