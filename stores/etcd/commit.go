package etcd

import (
	"cmp"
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
	learnt := &findings{corpses: map[int]int64{}, verified: map[int]verifiedRange{}}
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
	// A check that is known to fail leaves only the question whether one before it does.
	doomed := len(c.checks) < len(b.Checks)
	if !doomed && len(ops) > 0 {
		return s.tryWrites(ctx, c, b.Writes, ops)
	}
	if err := s.tryChecks(ctx, c); err != nil {
		return err
	}
	if doomed {
		return &stores.CheckError{Index: len(c.checks)}
	}
	return nil
}

// tryChecks needs no second try, since the probes show one moment.
func (s *store) tryChecks(ctx context.Context, c *conditions) error {
	if c.stopListing() { // only a transaction that writes can demand keys
		return errAgain
	}
	reply, err := s.ask(ctx, &pb.TxnRequest{Compare: c.compares, Failure: c.probes}, anySize)
	if err != nil || reply.Succeeded {
		return err
	}
	return s.examine(ctx, c, reply)
}

func (s *store) tryWrites(ctx context.Context, c *conditions, writes []stores.Write, ops []*pb.RequestOp) error {
	c.addHorizon()
	// A nested transaction may have as many operations as the longest list of the outer one leaves.
	room := s.maxOps - max(len(c.compares), s.maxOps/4)
	var nested []*pb.RequestOp
	if past := c.takenForPast(writes); past > 0 {
		nested = append(nested, s.keys.raiseHorizon(past))
	}
	if len(c.required) > 0 {
		demand := s.keys.requireAll(c.required, 0, room)
		if demand == nil {
			c.stopListing()
			return errAgain
		}
		nested = append(nested, demand)
	}
	// The horizon takes a place in the outer transaction, and another in its own.
	fits := len(ops)+2*len(nested) <= s.maxOps && len(c.required) == 0
	if !fits || !slices.ContainsFunc(ops, putsEntry) {
		ops = fold(ops, room)
	}
	reply, err := s.write(ctx, &pb.TxnRequest{Compare: c.compares, Success: append(ops, nested...), Failure: c.probes})
	if errors.Is(err, rpctypes.ErrKeyNotFound) || errors.Is(err, stores.ErrTooLarge) {
		// By the marks, the next try is smaller, and shows which range has lost a key.
		if c.stopListing() {
			return errAgain
		}
	}
	if err != nil || reply.Succeeded {
		return err
	}
	if err := s.examine(ctx, c, reply); err != nil {
		return err
	}
	return errAgain
}

// examine returns the error for the first check that failed, or nil if all held.
func (s *store) examine(ctx context.Context, c *conditions, refusal *pb.TxnResponse) error {
	failure := c.blame(refusal.Responses)
	if len(c.suspects) == 0 {
		return failure
	}
	list := failure == nil && !c.noListing
	return cmp.Or(s.recount(ctx, c, refusal.Header.Revision, list), failure)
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
		key := s.keys.entry(w.Space, w.Key)
		lease := int64(0)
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

// putsEntry tells the put of an entry, which has a header, from that of a mark.
func putsEntry(op *pb.RequestOp) bool { return len(op.GetRequestPut().GetValue()) > 0 }

// fold nests operations, room to a transaction, but for the put of one entry.
//
// Before 3.5.33 and 3.6.14, etcd holds only the outer puts against its quota. So
// there a commit that only deletes can write its marks when etcd is full, and one
// that adds data is still refused.
func fold(ops []*pb.RequestOp, room int) (folded []*pb.RequestOp) {
	if room <= 0 {
		return ops
	}
	if i := slices.IndexFunc(ops, putsEntry); i >= 0 {
		folded = append(folded, ops[i])
		ops = slices.Concat(ops[:i], ops[i+1:])
	}
	for part := range slices.Chunk(ops, room) {
		folded = append(folded, txnOp(&pb.TxnRequest{Success: part}))
	}
	return folded
}

func (s *store) DropSpace(ctx context.Context, space string) error {
	ops := []*pb.RequestOp{
		deleteOp(s.keys.bounds(space, nil, nil)), deleteOp(s.keys.expiring(space), nil), putOp(s.keys.deleted(space), nil, 0),
	}
	_, err := s.write(ctx, &pb.TxnRequest{Success: fold(ops, len(ops))})
	return err
}
