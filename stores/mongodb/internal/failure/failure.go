// Package failure tells the kinds of the MongoDB client's errors apart.
package failure

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/remote"
)

// The server's error codes.
const (
	Unauthorized                = 13
	NamespaceNotFound           = 26
	CursorNotFound              = 43
	LockBusy                    = 46
	NamespaceExists             = 48
	MaxTimeMSExpired            = 50
	CommandNotFound             = 59
	WriteConflict               = 112
	ConflictingOperation        = 117
	MajorityNotEnabled          = 148
	QueryPlanKilled             = 175
	SnapshotTooOld              = 239
	SnapshotUnavailable         = 246
	NoSuchTransaction           = 251
	NotSupportedInTransaction   = 263
	ChangeStreamHistoryLost     = 286
	TransactionTooLargeForCache = 388
	StaleChunkHistory           = 250
	BSONObjectTooLarge          = 10334
	DuplicateKey                = 11000
)

// outages are the codes of a server that is stopping, is no longer primary, or cannot reach another.
var outages = []int{6, 7, 89, 91, 133, 134, 189, 202, 262, 358, 384, 9001, 10107, 11600, 11602, 13435, 13436}

// HasCode reports whether the server answered with one of the codes.
func HasCode(err error, codes ...int) bool {
	answer, ok := errors.AsType[mongo.ServerError](err)
	return ok && slices.ContainsFunc(codes, answer.HasErrorCode)
}

// Transient reports whether a transaction was not applied, and may be run again from its start.
func Transient(err error) bool { return hasLabel(err, "TransientTransactionError") }

// UnknownCommit reports whether a transaction may have been applied. commitTransaction may be sent again.
func UnknownCommit(err error) bool { return hasLabel(err, "UnknownTransactionCommitResult") }

func hasLabel(err error, label string) bool {
	labeled, ok := errors.AsType[mongo.LabeledError](err)
	return ok && labeled.HasErrorLabel(label)
}

// NoServer reports whether the client gave up waiting for a server, and so sent nothing.
func NoServer(err error) bool {
	_, ok := errors.AsType[topology.ServerSelectionError](err)
	return ok
}

// Outage reports whether a server could not be reached, or could not serve for now, as in an
// election. It does not say whether the request took effect.
func Outage(err error) bool {
	return NoServer(err) || mongo.IsNetworkError(err) || remote.Unreachable(err) ||
		HasCode(err, outages...) || hasLabel(err, "RetryableWriteError") || poolCleared(err)
}

func poolCleared(err error) bool {
	var retryable interface{ Retryable() bool }
	return errors.As(err, &retryable) && retryable.Retryable()
}

// Explain gives the contract's kind to the error of a request that wrote nothing.
func Explain(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil && !errors.Is(err, ctx.Err()):
		return stores.Errorf(ctx.Err(), "%w: %w", ctx.Err(), err)
	case ctx.Err() != nil && !NoServer(err):
		return err
	case HasCode(err, MaxTimeMSExpired) && !errors.Is(err, context.DeadlineExceeded):
		// The server gives up waiting for a majority just before the deadline.
		return stores.Errorf(context.DeadlineExceeded, "%w: %w", context.DeadlineExceeded, err)
	case errors.Is(err, mongo.ErrClientDisconnected):
		return stores.Errorf(stores.ErrClosed, "the MongoDB client is closed: %w", err)
	case HasCode(err, TransactionTooLargeForCache, BSONObjectTooLarge):
		return stores.Errorf(stores.ErrTooLarge, "the request is too large for the server: %w", err)
	case HasCode(err, MajorityNotEnabled):
		return stores.Errorf(stores.ErrUnsupported, "%w: replace each arbiter of a shard with a member that holds data", err)
	case Outage(err):
		return remote.Unavailable(err)
	}
	return err
}

// Retry calls try until it succeeds, fails other than by an [Outage] or with one of the codes,
// or has failed for the length of timeout. try must be safe to repeat. The error is from [Explain].
func Retry(ctx context.Context, timeout time.Duration, try func() error, codes ...int) error {
	began := time.Now()
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := try()
		if err == nil {
			return nil
		}
		again := Outage(err) && !NoServer(err) || HasCode(err, codes...)
		if !again || time.Since(began) >= timeout {
			return Explain(ctx, err)
		}
		select {
		case <-time.After(pause/2 + rand.N(pause)):
		case <-ctx.Done():
			return Explain(ctx, err)
		}
	}
}

// Within is [Retry] for requests that must be answered within timeout. A server that takes
// longer is [stores.ErrUnavailable].
func Within(ctx context.Context, timeout time.Duration, try func(context.Context) error, codes ...int) error {
	deadline := time.Now().Add(timeout)
	if own, ok := ctx.Deadline(); ok && own.Before(deadline) {
		return Retry(ctx, timeout, func() error { return try(ctx) }, codes...)
	}
	bounded, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	err := Retry(bounded, timeout, func() error { return try(bounded) }, codes...)
	if err != nil && ctx.Err() == nil && mongo.IsTimeout(err) {
		return stores.Errorf(stores.ErrUnavailable, "MongoDB did not answer within the timeout of %v: %w", timeout, err)
	}
	return err
}
