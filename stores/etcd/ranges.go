package etcd

import (
	"context"
	"errors"
	"slices"
	"strconv"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/kvmap/kvmap/stores"
)

// A comparison over a range notices added and changed keys, but not deleted ones.
// So a commit first demands that nothing was deleted in the whole space. If
// something was, it counts the range's keys as of the scan. With none added, an
// equal count means that none is gone. Its next try then demands each of those keys
// in place of the space's mark, so deletes elsewhere cannot refuse it again.

const (
	// maxListed is the most keys that a commit demands one by one.
	maxListed = 20_000
	// maxRecounts bounds the tries of a commit whose keys are too many for that.
	maxRecounts = 8
)

// suspectRange is a range check that holds, unless a key of it was deleted.
type suspectRange struct {
	check int
	// count is how many keys it had when the commit was refused.
	count int64
}

// verifiedRange says that at a revision, a range was as its scan had found it.
type verifiedRange struct {
	revision int64
	// listed says that the commit demands the keys, and ignores the space's mark.
	listed bool
	keys   [][]byte
}

// recount returns a CheckError for the first suspect range that had lost a key by
// the revision of the refusal. It adds the others to the findings.
func (s *store) recount(ctx context.Context, c *conditions, refusedAt int64, list bool) error {
	c.recounts++
	if c.recounts > maxRecounts {
		return &stores.CheckError{Index: c.suspects[0].check}
	}
	room := int64(maxListed)
	ops := make([]*pb.RequestOp, len(c.suspects))
	for i, suspect := range c.suspects {
		check := &c.checks[suspect.check]
		request := &pb.RangeRequest{Revision: c.revisionOf(suspect.check), CountOnly: true}
		request.Key, request.RangeEnd = s.keys.bounds(check.Space, check.Key, check.End)
		if list && suspect.count <= room {
			room -= suspect.count
			request.CountOnly = false
			request.KeysOnly = true
			request.Limit = suspect.count + 1
		}
		ops[i] = rangeOp(request)
	}
	reply, err := s.read(ctx, ops...)
	if errors.Is(err, rpctypes.ErrCompacted) {
		return &stores.CheckError{Index: c.suspects[0].check}
	}
	if err != nil {
		return err
	}
	for i, suspect := range c.suspects {
		scanned := reply.Responses[i].GetResponseRange()
		if scanned.Count != suspect.count {
			return &stores.CheckError{Index: suspect.check}
		}
		verified := verifiedRange{revision: refusedAt, listed: ops[i].GetRequestRange().KeysOnly}
		for _, kv := range scanned.Kvs {
			verified.keys = append(verified.keys, kv.Key)
		}
		c.verified[suspect.check] = verified
	}
	return nil
}

// stopListing makes the later tries go by the spaces' marks. It reports whether
// that is a change from the last one.
func (f *findings) stopListing() (wasListed bool) {
	f.noListing = true
	for i, verified := range f.verified {
		wasListed = wasListed || verified.listed
		f.verified[i] = verifiedRange{revision: verified.revision}
	}
	return wasListed
}

// requireAll returns an operation that fails its whole transaction with
// ErrKeyNotFound unless all the keys exist, or nil if they are too many.
//
// A transaction has too few comparisons for this. Nested ones have more, up to room
// along any path, but choose only their own branch. So the branch for a missing key
// has a put that is invalid, which etcd finds before it applies anything. Each of
// those needs a key of its own, which they number from first.
func (k keyspace) requireAll(keys [][]byte, first, room int) *pb.RequestOp {
	txn := &pb.TxnRequest{}
	if len(keys) <= room {
		for _, key := range keys {
			txn.Compare = append(txn.Compare, exists(key))
		}
		invalid := &pb.PutRequest{Key: []byte(string(k) + "never/" + strconv.Itoa(first)), IgnoreValue: true}
		txn.Failure = []*pb.RequestOp{{Request: &pb.RequestOp_RequestPut{RequestPut: invalid}}}
		return txnOp(txn)
	}
	branches := room / 3
	if branches < 2 {
		return nil
	}
	room -= branches
	for part := range slices.Chunk(keys, max(room, (len(keys)+branches-1)/branches)) {
		op := k.requireAll(part, first, room)
		if op == nil {
			return nil
		}
		txn.Success = append(txn.Success, op)
		first += len(part)
	}
	return txnOp(txn)
}

func exists(key []byte) *pb.Compare {
	return &pb.Compare{
		Key: key, Target: pb.Compare_VERSION, Result: pb.Compare_GREATER,
		TargetUnion: &pb.Compare_Version{Version: 0},
	}
}
