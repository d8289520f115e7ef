package etcd

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// Requests go to the client's connection and not through its KV, which waits
// without end for a cluster that is down. The connection renews the login, and
// sends a transaction again only if it was certainly not applied.

var anySize = grpc.MaxCallRecvMsgSize(math.MaxInt32)

func rangeOp(r *pb.RangeRequest) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestRange{RequestRange: r}}
}

func putOp(key, value []byte, lease int64) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: key, Value: value, Lease: lease}}}
}

func deleteOp(from, to []byte) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: &pb.DeleteRangeRequest{Key: from, RangeEnd: to}}}
}

func txnOp(txn *pb.TxnRequest) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestTxn{RequestTxn: txn}}
}

func (s *store) read(ctx context.Context, ops ...*pb.RequestOp) (*pb.TxnResponse, error) {
	return s.ask(ctx, &pb.TxnRequest{Success: ops}, anySize)
}

// ask sends a transaction without writes. It tries twice, since a connection or
// a leader can go while another is at hand.
func (s *store) ask(ctx context.Context, txn *pb.TxnRequest, replySize grpc.CallOption) (*pb.TxnResponse, error) {
	send := func(ctx context.Context) (*pb.TxnResponse, error) { return s.kv.Txn(ctx, txn, replySize) }
	reply, err := withLeader(ctx, send)
	if status.Code(err) == codes.Unavailable && !lacksLeader(err) {
		reply, err = withLeader(ctx, send)
	}
	if err != nil {
		return nil, fmt.Errorf("read from etcd: %w", explain(ctx, err))
	}
	return reply, nil
}

func (s *store) write(ctx context.Context, txn *pb.TxnRequest) (*pb.TxnResponse, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var reached peer.Peer
	reply, err := withLeader(ctx, func(ctx context.Context) (*pb.TxnResponse, error) {
		reached = peer.Peer{} // any earlier try was refused
		return s.kv.Txn(ctx, txn, anySize, grpc.Peer(&reached))
	})
	if err == nil {
		return reply, nil
	}
	err = explain(ctx, err)
	if reached.Addr == nil || refused(err) {
		return nil, fmt.Errorf("write to etcd: %w", err)
	}
	return nil, errs.New(stores.ErrUnknownOutcome, "the write to etcd may or may not have happened: %w", err)
}

// refused reports whether an error means that nothing was applied. ErrNoSpace
// does not: etcd also gives it for the transaction that went over the quota.
func refused(err error) bool {
	return loggedOut(err) || slices.ContainsFunc([]error{
		stores.ErrTooLarge, rpctypes.ErrDuplicateKey, rpctypes.ErrLeaseNotFound, rpctypes.ErrTooManyRequests, rpctypes.ErrNoLeader,
		rpctypes.ErrPermissionDenied, rpctypes.ErrAuthFailed, rpctypes.ErrKeyNotFound,
	}, func(refusal error) bool { return errors.Is(err, refusal) })
}

// explain turns gRPC's error into one that callers can test for and act on.
func explain(ctx context.Context, err error) error {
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
		return errs.New(stores.ErrTooLarge, "%w: raise etcd's --max-txn-ops, and give it as max_txn_ops", err)
	case errors.Is(err, rpctypes.ErrRequestTooLarge), code == codes.ResourceExhausted && strings.Contains(err.Error(), "larger than max"):
		return errs.New(stores.ErrTooLarge, "%w: raise etcd's --max-request-bytes", err)
	}
	return err
}

// contextError goes by the clock too, since the server can notice a deadline
// before the context's timer has run.
func contextError(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok && ctx.Err() == nil && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return ctx.Err()
}

// timedOut reports whether etcd's own deadline for a request has passed. It says
// so in several ways, and 3.4 in one without a code.
func timedOut(err error) bool {
	return strings.HasPrefix(err.Error(), rpctypes.ErrTimeout.Error()) || status.Convert(err).Message() == context.DeadlineExceeded.Error()
}
