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

// An etcd comparison over a range notices added and changed keys, but not deleted ones. So a
// range check goes in up to three steps:
//
//  1. The commit requires that the space's delete marker is unchanged since the scan.
//  2. If it has changed, the commit counts the keys that the range had at the time of the scan.
//     None was added, so if it has as many now, none was deleted.
//  3. The next attempt lists those keys and requires each to exist, in place of comparing the
//     marker. Deletes elsewhere in the space then cannot refuse it again.

const (
	// maxListed is the most keys that a commit requires one by one.
	maxListed = 20_000
	// maxRecounts bounds the tries of a commit whose keys are too many for that.
	maxRecounts = 8
)

// suspectRange is a range check that holds, unless a key of it was deleted.
type suspectRange struct {
	checkIndex int
	// count is how many keys it had when the commit was refused.
	count int64
}

// verifiedRange says that at a revision, a range was as its scan had found it.
type verifiedRange struct {
	revision int64
	// listed says that the commit requires each of keys to exist, and ignores the space's delete
	// marker.
	listed bool
	keys   [][]byte
}

// recount returns a CheckError for the first suspect range that had lost a key by the revision
// refusedAt. It records the others as verified, and with listKeys their keys too, as far as they
// fit.
func (s *store) recount(ctx context.Context, c *conditions, refusedAt int64, listKeys bool) error {
	c.recounts++
	if c.recounts > maxRecounts {
		return &stores.CheckError{Index: c.suspects[0].checkIndex}
	}
	room := int64(maxListed)
	ops := make([]*pb.RequestOp, len(c.suspects))
	for i, suspect := range c.suspects {
		check := &c.checks[suspect.checkIndex]
		request := &pb.RangeRequest{Revision: c.knownGoodRevision(suspect.checkIndex), CountOnly: true}
		request.Key, request.RangeEnd = s.keys.bounds(check.Space, check.Key, check.End)
		if listKeys && suspect.count <= room {
			room -= suspect.count
			request.CountOnly = false
			request.KeysOnly = true
			request.Limit = suspect.count + 1
		}
		ops[i] = rangeOp(request)
	}
	reply, err := s.read(ctx, ops...)
	if errors.Is(err, rpctypes.ErrCompacted) {
		return &stores.CheckError{Index: c.suspects[0].checkIndex}
	}
	if err != nil {
		return err
	}
	for i, suspect := range c.suspects {
		scanned := reply.Responses[i].GetResponseRange()
		if scanned.Count != suspect.count {
			return &stores.CheckError{Index: suspect.checkIndex}
		}
		verified := verifiedRange{revision: refusedAt, listed: ops[i].GetRequestRange().KeysOnly}
		for _, kv := range scanned.Kvs {
			verified.keys = append(verified.keys, kv.Key)
		}
		c.verified[suspect.checkIndex] = verified
	}
	return nil
}

// stopListing makes later attempts compare the delete markers instead of requiring keys. It reports
// whether any range was listed.
func (r *retryState) stopListing() (wasListed bool) {
	r.listingDisabled = true
	for i, verified := range r.verified {
		wasListed = wasListed || verified.listed
		r.verified[i] = verifiedRange{revision: verified.revision}
	}
	return wasListed
}

// requireAll returns an operation that fails its whole transaction with ErrKeyNotFound unless all
// the keys exist. It returns nil if they are too many.
//
// One transaction allows too few comparisons for this. A tree of nested ones allows up to room
// along each path, but a nested comparison only chooses a branch. So the branch for a missing key
// has an invalid put, which etcd detects before it applies anything. Each such put needs a key of
// its own, and these are numbered from first.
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
