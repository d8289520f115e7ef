package etcd

import (
	"context"
	"errors"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/kvmap/kvmap/stores"
)

// errRetry says that an attempt wrote nothing, and that another may succeed.
var errRetry = errors.New("try again")

// Commit sends the batch as one transaction. etcd can refuse that although every check holds,
// as when an expired entry is still stored. The refusal shows why, and the next attempt allows for it.
func (s *store) Commit(ctx context.Context, b *stores.Batch) error {
	retry := &retryState{expiredRevisions: map[int]int64{}, verified: map[int]verifiedRange{}}
	leasesRenewed := false
	for {
		err := s.attemptCommit(ctx, b, retry)
		if errors.Is(err, rpctypes.ErrLeaseNotFound) && !leasesRenewed {
			s.leases.clearCache()
			leasesRenewed = true
			continue
		}
		if !errors.Is(err, errRetry) {
			return err
		}
	}
}

func (s *store) attemptCommit(ctx context.Context, b *stores.Batch, retry *retryState) error {
	ops, err := s.writeOps(ctx, b.Writes)
	if err != nil {
		return err
	}
	c := newConditions(s.keys, b.Checks, retry)
	// If a check is known to fail, the only question left is whether an earlier one fails too.
	doomed := len(c.checks) < len(b.Checks)
	if !doomed && len(ops) > 0 {
		if ops, err = s.appendOps(ctx, c, ops, b.Appends); err != nil {
			return err
		}
		return s.attemptWrites(ctx, c, b.Writes, ops)
	}
	if err := s.attemptChecks(ctx, c); err != nil {
		return err
	}
	if doomed {
		return &stores.CheckError{Index: len(c.checks)}
	}
	return nil
}

// attemptChecks evaluates the checks and writes nothing. After a refusal it needs no second
// attempt: the reads show one moment, so it is enough that the checks held then.
func (s *store) attemptChecks(ctx context.Context, c *conditions) error {
	if c.stopListing() { // only a transaction that writes can require keys
		return errRetry
	}
	reply, err := s.readTxn(ctx, &pb.TxnRequest{Compare: c.compares, Failure: c.failureReads}, unlimitedReply)
	if err != nil || reply.Succeeded {
		return err
	}
	return s.explainRefusal(ctx, c, reply)
}

// attemptWrites sends the checks with the writes. It returns errRetry if etcd refused them although
// no check fails.
func (s *store) attemptWrites(ctx context.Context, c *conditions, writes []stores.Write, ops []*pb.RequestOp) error {
	c.addHorizon()
	// A nested transaction may have as many operations as the longest list of the outer one leaves.
	room := s.maxOps - max(len(c.compares), s.maxOps/4)
	var nested []*pb.RequestOp
	if horizon := c.newHorizon(writes); horizon > 0 {
		nested = append(nested, s.keys.raiseHorizon(horizon))
	}
	if len(c.requiredKeys) > 0 {
		requirement := s.keys.requireAll(c.requiredKeys, 0, room)
		if requirement == nil {
			c.stopListing()
			return errRetry
		}
		nested = append(nested, requirement)
	}
	// The horizon takes a place in the outer transaction, and another in its own.
	fits := len(ops)+2*len(nested) <= s.maxOps && len(c.requiredKeys) == 0
	if !fits || !slices.ContainsFunc(ops, putsEntry) {
		ops = nestOps(ops, room)
	}
	reply, err := s.write(ctx, &pb.TxnRequest{Compare: c.compares, Success: append(ops, nested...), Failure: c.failureReads})
	if errors.Is(err, rpctypes.ErrKeyNotFound) || errors.Is(err, stores.ErrTooLarge) {
		// Comparing the delete markers makes the next attempt smaller, and shows which range has lost a
		// key.
		if c.stopListing() {
			return errRetry
		}
	}
	if err != nil || reply.Succeeded {
		return err
	}
	if err := s.explainRefusal(ctx, c, reply); err != nil {
		return err
	}
	return errRetry
}

// writeOps returns the operations for the writes, and for the markers that they set on their spaces.
func (s *store) writeOps(ctx context.Context, writes []stores.Write) ([]*pb.RequestOp, error) {
	var ops []*pb.RequestOp
	marked := map[string]bool{}
	setMarker := func(key []byte) {
		if !marked[string(key)] {
			marked[string(key)] = true
			ops = append(ops, putOp(key, nil, 0))
		}
	}
	now := readClock()
	for _, w := range writes {
		key := s.keys.entry(w.Space, w.Key)
		if w.Delete || now.Passed(w.Expires) {
			setMarker(s.keys.deleteMarker(w.Space))
			ops = append(ops, deleteOp(key, nil))
			continue
		}
		var leaseID int64
		if w.Expires != 0 {
			setMarker(s.keys.expiryMarker(w.Space))
			var err error
			leaseID, err = s.leases.leaseFor(ctx, w.Expires)
			if err != nil {
				return nil, err
			}
		}
		ops = append(ops, putOp(key, encode(w.Value, w.Expires), leaseID))
	}
	return ops, nil
}

// putsEntry reports whether an operation puts an entry. An entry's value has a header, and a
// marker's is empty.
func putsEntry(op *pb.RequestOp) bool { return len(op.GetRequestPut().GetValue()) > 0 }

// nestOps packs operations into nested transactions of up to room each. It leaves the put of one
// entry outside, if there is any.
//
// Before 3.5.33 and 3.6.14, etcd counts only the outer puts against its quota. So when such a
// server is full, a commit that only deletes can still write its markers, and one that adds data is
// refused.
func nestOps(ops []*pb.RequestOp, room int) (packed []*pb.RequestOp) {
	if room <= 0 {
		return ops
	}
	if i := slices.IndexFunc(ops, putsEntry); i >= 0 {
		packed = append(packed, ops[i])
		ops = slices.Concat(ops[:i], ops[i+1:])
	}
	for part := range slices.Chunk(ops, room) {
		packed = append(packed, txnOp(&pb.TxnRequest{Success: part}))
	}
	return packed
}

func (s *store) DropSpace(ctx context.Context, space string) error {
	ops := []*pb.RequestOp{
		deleteOp(s.keys.bounds(space, nil, nil)),
		deleteOp(s.keys.expiryMarker(space), nil),
		putOp(s.keys.deleteMarker(space), nil, 0),
	}
	_, err := s.write(ctx, &pb.TxnRequest{Success: nestOps(ops, len(ops))})
	return err
}
