package transport

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/stores/kit/remote"
)

// IsServerError reports whether err is the server's reply, and not a failure to get one.
func IsServerError(err error) bool {
	_, ok := errors.AsType[*rueidis.RedisError](err)
	return ok
}

// ErrorText returns the rest of a server's error that begins with code, such as NOSCRIPT. It
// reports false for any other error.
func ErrorText(err error, code string) (string, bool) {
	reply, ok := errors.AsType[*rueidis.RedisError](err)
	if !ok {
		return "", false
	}
	return strings.CutPrefix(reply.Error(), code+" ")
}

// HasErrorCode reports whether err is a server's error that begins with code.
func HasErrorCode(err error, code string) bool {
	_, ok := ErrorText(err, code)
	return ok
}

// outageReplies begin the errors of a server that takes no requests for now: it is loading its data,
// held up by a script, full of clients or no primary, or it lacks its cluster or its replicas.
var outageReplies = []string{
	"LOADING", "BUSY", "max number of clients", "READONLY", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN", "NOREPLICAS",
}

// markUnavailable gives its kind to the error of a request that changed nothing.
func markUnavailable(ctx context.Context, err error) error {
	if ctx.Err() != nil || !isOutage(err) {
		return err
	}
	return remote.Unavailable(err)
}

func isOutage(err error) bool {
	if IsServerError(err) {
		return slices.ContainsFunc(outageReplies, func(code string) bool { return HasErrorCode(err, code) })
	}
	return remote.Unreachable(err) || errors.Is(err, context.DeadlineExceeded) ||
		errors.Is(err, rueidis.ErrNoSlot) || errors.Is(err, rueidis.ErrNoAddr) || errors.Is(err, rueidis.ErrClosing) ||
		strings.HasSuffix(err.Error(), "the redis role is not master") // during a failover; rueidis does not export it
}

// unsentError marks the failure of a request that was never sent.
type unsentError struct{ error }

func (e unsentError) Unwrap() error { return e.error }

// neverSent reports whether a request certainly did not reach the server.
func neverSent(err error) bool {
	if _, ok := errors.AsType[unsentError](err); ok {
		return true
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return true
	}
	return errors.Is(err, rueidis.ErrNoSlot)
}

// explainTimeout wraps a timeout from the client in a timeoutError. The client is never given a
// caller's deadline, so the timeout is one of its own.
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

// TimedOutEarly reports whether the client gave up although ctx has a deadline that is still ahead.
func TimedOutEarly(ctx context.Context, err error) bool {
	if _, ok := errors.AsType[timeoutError](err); !ok {
		return false
	}
	_, hasDeadline := ctx.Deadline()
	return hasDeadline && ctx.Err() == nil
}
