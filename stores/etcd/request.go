package etcd

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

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
	return s.ask(ctx, &pb.TxnRequest{Success: ops})
}

// ask sends a transaction without writes. It tries twice, since a connection or
// a leader can go while another is at hand.
func (s *store) ask(ctx context.Context, txn *pb.TxnRequest) (*pb.TxnResponse, error) {
	reply, err := s.kv.Txn(ctx, txn, anySize)
	if status.Code(err) == codes.Unavailable {
		reply, err = s.kv.Txn(ctx, txn, anySize)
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
	reply, err := s.kv.Txn(ctx, txn, anySize, grpc.Peer(&reached))
	if err == nil {
		return reply, nil
	}
	if err = explain(ctx, err); reached.Addr == nil || refused(err) {
		return nil, fmt.Errorf("write to etcd: %w", err)
	}
	return nil, errs.New(stores.ErrUnknownOutcome, "the write to etcd may or may not have happened: %w", err)
}

// refused reports whether an error means that nothing was applied. ErrNoSpace
// does not: etcd also gives it for the transaction that went over the quota.
func refused(err error) bool {
	return loggedOut(err) || slices.ContainsFunc([]error{
		stores.ErrTooLarge, rpctypes.ErrDuplicateKey, rpctypes.ErrLeaseNotFound, rpctypes.ErrTooManyRequests, rpctypes.ErrNoLeader,
		rpctypes.ErrPermissionDenied, rpctypes.ErrAuthFailed,
	}, func(refusal error) bool { return errors.Is(err, refusal) })
}

// explain turns gRPC's error into one that callers can test for and act on.
func explain(ctx context.Context, err error) error {
	code := status.Code(err)
	_, hasDeadline := ctx.Deadline()
	switch err = rpctypes.Error(err); {
	case ctx.Err() != nil:
		return ctx.Err()
	case code == codes.DeadlineExceeded && hasDeadline: // the server noticed first
		return context.DeadlineExceeded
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
