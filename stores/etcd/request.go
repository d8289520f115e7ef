package etcd

import (
	"context"
	"fmt"
	"math"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/kvmap/kvmap/stores"
)

// Requests go to the client's connection and not through its KV, which waits
// without end for a cluster that is down. The connection renews the login, and
// sends a transaction again only if it was certainly not applied.

// unlimitedReply lifts gRPC's limit on the size of a reply.
var unlimitedReply = grpc.MaxCallRecvMsgSize(math.MaxInt32)

func rangeOp(r *pb.RangeRequest) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestRange{RequestRange: r}}
}

func putOp(key, value []byte, lease int64) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: key, Value: value, Lease: lease}}}
}

func deleteOp(from, to []byte) *pb.RequestOp {
	request := &pb.DeleteRangeRequest{Key: from, RangeEnd: to}
	return &pb.RequestOp{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: request}}
}

func txnOp(txn *pb.TxnRequest) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestTxn{RequestTxn: txn}}
}

// read runs reads in one transaction.
func (s *store) read(ctx context.Context, ops ...*pb.RequestOp) (*pb.TxnResponse, error) {
	return s.readTxn(ctx, &pb.TxnRequest{Success: ops}, unlimitedReply)
}

// readTxn sends a transaction without writes. It tries twice, since another member may answer when
// a connection or a leader is lost.
func (s *store) readTxn(ctx context.Context, txn *pb.TxnRequest, replySize grpc.CallOption) (*pb.TxnResponse, error) {
	s.at.pin(txn)
	send := func(ctx context.Context) (*pb.TxnResponse, error) { return s.kv.Txn(ctx, txn, replySize) }
	reply, err := withLeader(ctx, send)
	if status.Code(err) == codes.Unavailable && !lacksLeader(err) {
		reply, err = withLeader(ctx, send)
	}
	if err != nil {
		return nil, fmt.Errorf("read from etcd: %w", markUnavailable(ctx, s.at.explain(explainError(ctx, err))))
	}
	return reply, nil
}

// write sends a transaction that must not be applied twice. If that may have been applied and there
// is no reply, the error matches [stores.ErrUnknownOutcome].
func (s *store) write(ctx context.Context, txn *pb.TxnRequest) (*pb.TxnResponse, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var reached peer.Peer
	reply, err := withLeader(ctx, func(ctx context.Context) (*pb.TxnResponse, error) {
		reached = peer.Peer{} // any earlier try was refused
		return s.kv.Txn(ctx, txn, unlimitedReply, grpc.Peer(&reached))
	})
	if err == nil {
		return reply, nil
	}
	err = explainError(ctx, err)
	if reached.Addr == nil || certainlyNotApplied(err) {
		return nil, fmt.Errorf("write to etcd: %w", markUnavailable(ctx, err))
	}
	return nil, stores.Errorf(stores.ErrUnknownOutcome, "the write to etcd may or may not have happened: %w", err)
}
