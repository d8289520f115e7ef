package transport

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/stores"
)

// connKind is the kind of connection that a request goes over.
type connKind int

const (
	// On a shared connection a request is pipelined with others, and rueidis breaks the connection
	// when a reply takes longer than SharedTimeout.
	shared connKind = iota
	// A direct connection has one read at a time, and the same timeout. It wakes no other goroutine,
	// where a shared one wakes up to three, which on a fast network takes a third of a round trip.
	direct
	// On an exclusive connection, from the pool for blocking commands, only a context ends a request.
	exclusive
)

const (
	// SharedTimeout is the client's ConnWriteTimeout, and equals the default of rueidis.
	SharedTimeout = 10 * time.Second
	// An exclusive request whose context has no deadline may take exclusiveTimeout, plus a second for
	// each slowestRate bytes.
	exclusiveTimeout = 30 * time.Second
	slowestRate      = 32 << 10
	// abandonedWait is how long an exclusive request outlives its caller. Ending it
	// closes its connection, which a brief stall should not cost.
	abandonedWait = time.Second
	// slowLinkMemory is how long one slow reply keeps reads on exclusive connections.
	slowLinkMemory = time.Minute
)

// Read sends commands that are safe to repeat, in one round trip to each shard. It
// tries at least twice, since an idle connection is found to be broken only when it is used.
func (c *Conn) Read(ctx context.Context, commands ...Command) ([]rueidis.RedisMessage, error) {
	kind := shared
	if c.current.Load().direct != nil {
		kind = direct
	}
	if c.background || RequestSize(commands...) > LargeRequest || c.linkIsSlow() {
		kind = exclusive
	}
	for tries := 1; ; tries++ {
		replies, err := c.send(ctx, commands, kind)
		if err == nil {
			return replies, nil
		}
		again := tries == 1 || TimedOutEarly(ctx, err)
		if IsServerError(err) || ctx.Err() != nil || !again {
			return nil, fmt.Errorf("read from Redis: %w", markUnavailable(ctx, err))
		}
		if errors.Is(err, context.DeadlineExceeded) {
			kind = exclusive
		} else if kind == direct {
			kind = shared
			tries-- // a restart breaks the idle connections of both kinds
		}
	}
}

// ReadOne is [Conn.Read] for one command.
func (c *Conn) ReadOne(ctx context.Context, cmd Command) (rueidis.RedisMessage, error) {
	replies, err := c.Read(ctx, cmd)
	if err != nil {
		return rueidis.RedisMessage{}, err
	}
	return replies[0], nil
}

// Write sends a command that must not run twice, and that changes nothing if the server refuses it.
// If the command may have arrived and there is no reply, the error matches
// [stores.ErrUnknownOutcome]. A cluster's redirection counts as a refusal, and the client follows
// it.
func (c *Conn) Write(ctx context.Context, cmd Command) (rueidis.RedisMessage, error) {
	// An application's client with a ConnLifetime sends again whatever is under way
	// when a shared connection expires.
	kind := shared
	if c.background || !c.Owned() || RequestSize(cmd) > LargeRequest || outlastsSharedTimeout(ctx) {
		kind = exclusive
	}
	for {
		replies, err := c.send(ctx, []Command{cmd}, kind)
		if err == nil {
			return replies[0], nil
		}
		if !IsServerError(err) && !neverSent(err) {
			return rueidis.RedisMessage{}, stores.Errorf(stores.ErrUnknownOutcome,
				"no answer from Redis, so the write may or may not have happened: %w", err)
		}
		if !TimedOutEarly(ctx, err) {
			return rueidis.RedisMessage{}, fmt.Errorf("write to Redis: %w", markUnavailable(ctx, err))
		}
	}
}

func outlastsSharedTimeout(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && time.Until(deadline) > SharedTimeout
}

func (c *Conn) linkIsSlow() bool {
	until := c.slowUntil.Load()
	return until != 0 && time.Now().UnixNano() < until
}

// send returns as soon as ctx ends. That is not left to rueidis, which ignores a
// context while it waits for a connection or for room in its queue, and lets one
// caller's deadline break the connection that others share.
func (c *Conn) send(ctx context.Context, commands []Command, kind connKind) ([]rueidis.RedisMessage, error) {
	if kind == exclusive {
		return c.backlogOf(commands).await(ctx, func() ([]rueidis.RedisMessage, error) {
			return c.sendExclusive(ctx, commands)
		})
	}
	if kind == direct {
		pool := c.current.Load().direct
		if conn := pool.takeIdle(); conn != nil {
			return pool.send(ctx, conn, commands)
		}
	}
	if ctx.Done() == nil {
		return c.sendToEnd(ctx, commands, kind)
	}
	return c.backlogOf(commands).await(ctx, func() ([]rueidis.RedisMessage, error) {
		return c.sendToEnd(context.WithoutCancel(ctx), commands, kind)
	})
}

// sendToEnd sends commands over a new direct connection if that is wanted and there is room for one,
// or else over a shared one. ctx must never end.
func (c *Conn) sendToEnd(ctx context.Context, commands []Command, kind connKind) ([]rueidis.RedisMessage, error) {
	current := c.current.Load()
	if kind == direct {
		conn, err := current.direct.dial()
		if err != nil {
			return nil, err
		}
		if conn != nil {
			return current.direct.send(ctx, conn, commands)
		}
	}
	return pipeline(ctx, current.main, commands, shared)
}

func (c *Conn) backlogOf(commands []Command) *backlog {
	if c.shards == nil {
		return c.backlog
	}
	return c.shards.forCommands(commands)
}

// sendExclusive sends commands over a connection of their own. The request ends abandonedWait after
// ctx does, or at a timeout if ctx has no deadline.
func (c *Conn) sendExclusive(ctx context.Context, commands []Command) ([]rueidis.RedisMessage, error) {
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(abandonedWait, cancel) })
	defer stop()
	if _, ok := ctx.Deadline(); !ok {
		transfer := time.Duration(RequestSize(commands...)/slowestRate) * time.Second
		defer time.AfterFunc(exclusiveTimeout+transfer, cancel).Stop()
	}

	start := time.Now()
	replies, err := pipeline(detached, c.Client(), commands, exclusive)
	if errors.Is(err, context.Canceled) {
		return nil, timeoutError{os.ErrDeadlineExceeded}
	}
	// The client was given no deadline, so one that passed is its own, for the handshake of a new
	// connection, and nothing was sent. That does not hold for an application's client, which can have
	// others in hooks or to renew a login.
	timeout, timedOut := errors.AsType[timeoutError](err)
	if timedOut && c.Owned() && errors.Is(timeout.cause, context.DeadlineExceeded) {
		return nil, unsentError{err}
	}
	if err != nil {
		return nil, err
	}
	if time.Since(start) > SharedTimeout*3/4 {
		c.slowUntil.Store(time.Now().Add(slowLinkMemory).UnixNano())
	}
	return replies, nil
}

// pipeline hands the commands to the client, and returns their replies or the first error.
func pipeline(ctx context.Context, client rueidis.Client, commands []Command, kind connKind) ([]rueidis.RedisMessage, error) {
	if len(commands) == 1 {
		reply, err := replyOf(client.Do(ctx, build(client, commands[0], kind)))
		return []rueidis.RedisMessage{reply}, err
	}
	built := make([]rueidis.Completed, len(commands))
	for i, cmd := range commands {
		built[i] = build(client, cmd, kind)
	}
	replies := make([]rueidis.RedisMessage, len(commands))
	for i, result := range client.DoMulti(ctx, built...) {
		reply, err := replyOf(result)
		if err != nil {
			return nil, err
		}
		replies[i] = reply
	}
	return replies, nil
}

func build(client rueidis.Client, cmd Command, kind connKind) rueidis.Completed {
	var built rueidis.Completed
	if kind == exclusive {
		built = client.B().Arbitrary(cmd...).Blocking()
	} else {
		built = client.B().Arbitrary(cmd...).Build()
	}
	if client.Mode() == rueidis.ClientModeCluster {
		return built.SetSlot(cmd.route())
	}
	return built
}

// replyOf unwraps a result. Unlike rueidis, it does not treat a nil reply as an error.
func replyOf(result rueidis.RedisResult) (rueidis.RedisMessage, error) {
	reply, err := result.ToMessage()
	if err != nil && !rueidis.IsRedisNil(err) {
		return reply, explainTimeout(err)
	}
	return reply, nil
}
