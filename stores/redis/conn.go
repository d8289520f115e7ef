package redis

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// writeTimeout bounds a write on the application's client, since rueidis waits
// forever for a blocking command.
const writeTimeout = 30 * time.Second

// command is a name and its arguments. It may be sent after its caller has
// left, so it shares no memory with the caller.
type command []string

// route returns the word that chooses a cluster's shard: the first argument, or a
// script's first key or else argument.
func (cmd command) route() string {
	if strings.HasPrefix(cmd[0], "EVAL") {
		return cmd[3]
	}
	return cmd[1]
}

// conn sends commands. None is marked read-only, so rueidis neither retries it
// without end nor gives it to a replica.
type conn struct {
	client rueidis.Client
	owned  bool
}

// await returns what call does, or else the context's error as soon as it has
// one. The context is not left to rueidis, which ignores it while it waits for
// a connection or for room in its queue, and lets one caller's deadline break
// the connection that others share.
func await[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	var none T
	if ctx.Done() == nil {
		return call(ctx)
	}
	if err := ctx.Err(); err != nil {
		return none, err
	}
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = call(context.WithoutCancel(ctx))
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func dial(ctx context.Context, option rueidis.ClientOption) (*conn, error) {
	failed := make(chan bool, 1)
	client, err := await(ctx, func(context.Context) (rueidis.Client, error) {
		client, err := rueidis.NewClient(option)
		go func() {
			if <-failed && client != nil {
				client.Close()
			}
		}()
		return client, explainTimeout(err)
	})
	failed <- err != nil
	return &conn{client: client, owned: true}, err
}

func (c *conn) close() {
	if c.owned {
		c.client.Close()
	}
}

func (c *conn) sharded() bool { return c.client.Mode() == rueidis.ClientModeCluster }

func (c *conn) build(cmd command) rueidis.Completed {
	return c.routed(c.client.B().Arbitrary(cmd...).Build(), cmd)
}

func (c *conn) routed(built rueidis.Completed, cmd command) rueidis.Completed {
	if c.sharded() {
		return built.SetSlot(cmd.route())
	}
	return built
}

// answered reports whether the server itself gave the error.
func answered(err error) bool {
	_, ok := errors.AsType[*rueidis.RedisError](err)
	return ok
}

// explainTimeout takes an error of the client, which never has a caller's deadline,
// so a timeout in it is the client's own.
func explainTimeout(err error) error {
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded) {
		return timeoutError{err}
	}
	return err
}

// timeoutError hides its cause's text, which speaks of a context that the caller never set.
type timeoutError struct{ cause error }

func (timeoutError) Error() string {
	return "the server did not answer in time: check that it runs and can be reached"
}

func (e timeoutError) Unwrap() []error { return []error{context.DeadlineExceeded, e.cause} }

// read sends commands that are safe to repeat, in one round trip to each shard. It
// tries twice, since an idle connection is found to be broken only when it is used.
func (c *conn) read(ctx context.Context, commands ...command) ([]rueidis.RedisMessage, error) {
	replies, err := await(ctx, func(detached context.Context) ([]rueidis.RedisMessage, error) {
		replies, err := c.pipeline(detached, commands)
		if err != nil && !answered(err) && ctx.Err() == nil {
			replies, err = c.pipeline(detached, commands)
		}
		return replies, explainTimeout(err)
	})
	if err != nil {
		return nil, fmt.Errorf("read from Redis: %w", err)
	}
	return replies, nil
}

func (c *conn) readOne(ctx context.Context, cmd command) (rueidis.RedisMessage, error) {
	replies, err := c.read(ctx, cmd)
	if err != nil {
		return rueidis.RedisMessage{}, err
	}
	return replies[0], nil
}

func (c *conn) pipeline(ctx context.Context, commands []command) (replies []rueidis.RedisMessage, err error) {
	replies = make([]rueidis.RedisMessage, len(commands))
	if len(commands) == 1 {
		replies[0], err = message(c.client.Do(ctx, c.build(commands[0])))
		return replies, err
	}
	built := make([]rueidis.Completed, len(commands))
	for i, cmd := range commands {
		built[i] = c.build(cmd)
	}
	for i, result := range c.client.DoMulti(ctx, built...) {
		if replies[i], err = message(result); err != nil {
			return nil, err
		}
	}
	return replies, nil
}

// message takes a nil reply for a reply, not an error.
func message(result rueidis.RedisResult) (rueidis.RedisMessage, error) {
	reply, err := result.ToMessage()
	if rueidis.IsRedisNil(err) {
		return reply, nil
	}
	return reply, err
}

// write sends, at most once, a command that changes nothing if it is refused. A
// cluster's redirection is a refusal, which the client follows.
func (c *conn) write(ctx context.Context, cmd command) (rueidis.RedisMessage, error) {
	reply, err := await(ctx, func(ctx context.Context) (rueidis.RedisMessage, error) {
		reply, err := c.sendOnce(ctx, cmd).ToMessage()
		return reply, explainTimeout(err)
	})
	if err == nil {
		return reply, nil
	}
	if failed, ok := errors.AsType[*net.OpError](err); answered(err) || errors.Is(err, rueidis.ErrNoSlot) || ok && failed.Op == "dial" {
		return reply, fmt.Errorf("write to Redis: %w", err)
	}
	return reply, errs.New(stores.ErrUnknownOutcome, "no answer from Redis, so the write may or may not have happened: %w", err)
}

func (c *conn) sendOnce(ctx context.Context, cmd command) rueidis.RedisResult {
	if c.owned {
		return c.client.Do(ctx, c.build(cmd))
	}
	// A client with a ConnLifetime sends again whatever is under way when a
	// connection expires, but for blocking commands.
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return c.client.Do(ctx, c.routed(c.client.B().Arbitrary(cmd...).Blocking(), cmd))
}
