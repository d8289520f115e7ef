package etcd

import (
	"encoding/binary"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// A commit decides what has expired before it is sent, and by its own clock. So it could renew
// an entry after another commit has treated that entry as expired, and two processes could both
// hold a lock. To rule that out, etcd stores the horizon: the latest time up to which any commit
// has treated entries as expired. A commit that relies on an entry is refused once the horizon
// has reached that entry's expiry.

// tolerableSkew is how long, in milliseconds, an entry that the horizon has reached may still have
// by this process's clock. Up to that, the refusal is a conflict, which soon passes. Beyond it, the
// error blames the clocks.
const tolerableSkew = 250

func (k keyspace) horizon() []byte { return []byte(string(k) + "horizon") }

func encodeHorizon(t int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(t)) }

// horizonIs compares the horizon with t. The comparison always fails if the horizon key is missing.
func (k keyspace) horizonIs(result pb.Compare_CompareResult, t int64) *pb.Compare {
	return &pb.Compare{
		Key: k.horizon(), Target: pb.Compare_VALUE, Result: result,
		TargetUnion: &pb.Compare_Value{Value: encodeHorizon(t)},
	}
}

// raiseHorizon returns an operation that sets the horizon to t, unless it is there or later
// already. t must be positive.
func (k keyspace) raiseHorizon(t int64) *pb.RequestOp {
	return txnOp(&pb.TxnRequest{
		Compare: []*pb.Compare{k.horizonIs(pb.Compare_GREATER, t-1)},
		Failure: []*pb.RequestOp{putOp(k.horizon(), encodeHorizon(t), 0)},
	})
}

// decodeHorizon returns the horizon that a read found, or 0 if there is none.
func decodeHorizon(found *pb.RangeResponse) int64 {
	if len(found.Kvs) == 0 || len(found.Kvs[0].Value) != 8 {
		return 0
	}
	return int64(binary.BigEndian.Uint64(found.Kvs[0].Value))
}

func (k keyspace) clockSkewError(ahead int64) error {
	return fmt.Errorf("an entry in etcd has expired for another process, whose clock was at least %v ahead of this one's: "+
		"set the clocks right, and then wait that long or delete the key %s",
		time.Duration(ahead)*time.Millisecond, k.horizon())
}
