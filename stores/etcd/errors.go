package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/remote"
)

// refusals are the errors that etcd gives before it applies anything. ErrNoSpace is not one:
// etcd also gives it for the transaction that went over the quota.
var refusals = []error{
	stores.ErrTooLarge,
	rpctypes.ErrDuplicateKey,
	rpctypes.ErrLeaseNotFound,
	rpctypes.ErrTooManyRequests,
	rpctypes.ErrNoLeader,
	rpctypes.ErrPermissionDenied,
	rpctypes.ErrAuthFailed,
	rpctypes.ErrKeyNotFound,
}

// certainlyNotApplied reports whether an error from explainError means that nothing was written.
func certainlyNotApplied(err error) bool {
	return isTokenRejected(err) || slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) })
}

// explainError turns gRPC's error into one that callers can test for and act on.
func explainError(ctx context.Context, err error) error {
	code := status.Code(err)
	ended := contextError(ctx)
	err = rpctypes.Error(err)
	switch {
	case lacksLeader(err) && ended != nil:
		return fmt.Errorf("%w: %w", err, ended)
	case lacksLeader(err):
		return fmt.Errorf("%w: the members that answered cannot reach a majority of the cluster", err)
	case ended != nil:
		return ended
	case code == codes.DeadlineExceeded || timedOut(err):
		return fmt.Errorf("%w in etcd: %w", context.DeadlineExceeded, err)
	case errors.Is(err, rpctypes.ErrNoSpace):
		return fmt.Errorf("%w: etcd is at its --quota-backend-bytes, which counts old values until they are compacted: "+
			"run etcdctl compact, defrag and alarm disarm, and start etcd with --auto-compaction-retention", err)
	case errors.Is(err, rpctypes.ErrTooManyOps):
		return stores.Errorf(stores.ErrTooLarge, "%w: raise etcd's --max-txn-ops, and give it as max_txn_ops", err)
	case errors.Is(err, rpctypes.ErrRequestTooLarge),
		code == codes.ResourceExhausted && strings.Contains(err.Error(), "larger than max"):
		return stores.Errorf(stores.ErrTooLarge, "%w: raise etcd's --max-request-bytes", err)
	}
	return err
}

// markUnavailable gives its kind to an error from explainError, of a request that changed nothing.
func markUnavailable(ctx context.Context, err error) error {
	if contextError(ctx) != nil || !isOutage(err) {
		return err
	}
	return remote.Unavailable(err)
}

func isOutage(err error) bool {
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, rpctypes.ErrTooManyRequests) {
		return true
	}
	if refusal, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		return refusal.Code() == codes.Unavailable
	}
	// gRPC has one code for every failure to connect, and keeps only the text of the cause.
	return status.Code(err) == codes.Unavailable && !strings.Contains(err.Error(), "tls: ")
}

// contextError is ctx.Err, but also looks at the clock: the server can notice a deadline before the
// context's timer has run.
func contextError(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok && ctx.Err() == nil && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return ctx.Err()
}

// timedOut reports whether etcd's own deadline for a request has passed. It says
// so in several ways, and 3.4 in one without a code.
func timedOut(err error) bool {
	return strings.HasPrefix(err.Error(), rpctypes.ErrTimeout.Error()) ||
		status.Convert(err).Message() == context.DeadlineExceeded.Error()
}
