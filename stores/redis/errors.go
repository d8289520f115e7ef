package redis

import (
	"context"
	"errors"
	"net"
	"os"
	"strings"

	"github.com/redis/rueidis"
)

// answered reports whether the server itself gave the error.
func answered(err error) bool {
	_, ok := errors.AsType[*rueidis.RedisError](err)
	return ok
}

// refusal returns the text after the code that the server's error begins with, and
// reports whether it has that code.
func refusal(err error, code string) (string, bool) {
	reply, ok := errors.AsType[*rueidis.RedisError](err)
	if !ok {
		return "", false
	}
	return strings.CutPrefix(reply.Error(), code+" ")
}

func refusedWith(err error, code string) bool {
	_, ok := refusal(err, code)
	return ok
}

// unsentError is the failure of a request that never left.
type unsentError struct{ error }

func (e unsentError) Unwrap() error { return e.error }

// unsent reports whether a request certainly did not reach the server.
func unsent(err error) bool {
	if _, ok := errors.AsType[unsentError](err); ok {
		return true
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return true
	}
	return errors.Is(err, rueidis.ErrNoSlot)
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

// timedOutEarly reports whether the client gave up before the deadline that ctx has.
func timedOutEarly(ctx context.Context, err error) bool {
	if _, ok := errors.AsType[timeoutError](err); !ok {
		return false
	}
	_, hasDeadline := ctx.Deadline()
	return hasDeadline && ctx.Err() == nil
}
