package etcd

import (
	"context"
	"errors"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/kvmap/kvmap/stores"
)

// errAgain says that a try wrote nothing, and that another may succeed.
var errAgain = errors.New("try again")

func (s *store) Commit(ctx context.Context, b *stores.Batch) error {
	learnt := &findings{corpses: map[int]int64{}}
	for renewed := false; ; {
		switch err := s.try(ctx, b, learnt); {
		case errors.Is(err, rpctypes.ErrLeaseNotFound) && !renewed:
			s.leases.forget()
			renewed = true
		case !errors.Is(err, errAgain):
			return err
		}
	}
}

func (s *store) try(ctx context.Context, b *stores.Batch, learnt *findings) error {
	ops, err := s.operations(ctx, b.Writes)
	if err != nil {
		return err
	}
	c := newConditions(s.keys, b.Checks, learnt)
	txn, send := &pb.TxnRequest{}, s.ask
	// A check that is known to fail leaves only the question whether one before it does.
	doomed := len(c.checks) < len(b.Checks)
	if !doomed && len(ops) > 0 {
		c.addHorizon()
		if past := c.takenForPast(b.Writes); past > 0 {
			// That takes a place in the outer transaction, and another in its own.
			txn.Success = append(s.fold(ops, len(c.compares), 2), s.keys.raiseHorizon(past))
		} else {
			txn.Success = s.fold(ops, len(c.compares), 0)
		}
		send = s.write
	}
	txn.Compare, txn.Failure = c.compares, c.probes
	reply, err := send(ctx, txn)
	switch {
	case err != nil:
		return err
	case !reply.Succeeded:
		if err := c.blame(reply.Responses); err != nil {
			return err
		}
		return errAgain
	case doomed:
		return &stores.CheckError{Index: len(c.checks)}
	}
	return nil
}

// operations returns the writes, and the marks that they leave on their spaces.
func (s *store) operations(ctx context.Context, writes []stores.Write) (ops []*pb.RequestOp, err error) {
	marked := map[string]bool{}
	mark := func(key []byte) {
		if !marked[string(key)] {
			marked[string(key)], ops = true, append(ops, putOp(key, nil, 0))
		}
	}
	now := clock()
	for _, w := range writes {
		key, lease := s.keys.entry(w.Space, w.Key), int64(0)
		if w.Delete || now.Passed(w.Expires) {
			mark(s.keys.deleted(w.Space))
			ops = append(ops, deleteOp(key, nil))
			continue
		}
		if w.Expires != 0 {
			mark(s.keys.expiring(w.Space))
			if lease, err = s.leases.outlasting(ctx, w.Expires); err != nil {
				return nil, err
			}
		}
		ops = append(ops, putOp(key, encode(w.Value, w.Expires), lease))
	}
	return ops, nil
}

// fold nests operations that the marks have taken past the limit. A nested
// transaction may have as many as the longest list of the outer one leaves.
func (s *store) fold(ops []*pb.RequestOp, compares, spare int) (folded []*pb.RequestOp) {
	room := s.maxOps - max(compares, s.maxOps/4)
	if len(ops) <= s.maxOps-spare || room <= 0 {
		return ops
	}
	for part := range slices.Chunk(ops, room) {
		folded = append(folded, txnOp(&pb.TxnRequest{Success: part}))
	}
	return folded
}

func (s *store) DropSpace(ctx context.Context, space string) error {
	_, err := s.write(ctx, &pb.TxnRequest{Success: []*pb.RequestOp{
		deleteOp(s.keys.bounds(space, nil, nil)), deleteOp(s.keys.expiring(space), nil), putOp(s.keys.deleted(space), nil, 0),
	}})
	return err
}
