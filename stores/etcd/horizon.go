package etcd

import (
	"encoding/binary"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// A commit judges expiry before it is sent, and by its own clock. So one could
// prolong an entry after another has acted on that entry's end. To rule that out,
// etcd holds the horizon: the latest time that a commit has taken for past. A
// commit that needs an entry to be there is refused once the horizon has reached
// the entry's expiry.

// tolerableSkew is how far the horizon may be ahead of the clock, in milliseconds,
// for a refusal to count as a conflict, which soon passes.
const tolerableSkew = 250

func (k keyspace) horizon() []byte { return []byte(string(k) + "horizon") }

func encodeHorizon(t int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(t)) }

// horizonIs fails, whatever it asks, if there is no horizon.
func (k keyspace) horizonIs(result pb.Compare_CompareResult, t int64) *pb.Compare {
	return &pb.Compare{
		Key: k.horizon(), Target: pb.Compare_VALUE, Result: result,
		TargetUnion: &pb.Compare_Value{Value: encodeHorizon(t)},
	}
}

// raiseHorizon takes the horizon to t at least, which is above 0. It creates a missing one.
func (k keyspace) raiseHorizon(t int64) *pb.RequestOp {
	return txnOp(&pb.TxnRequest{
		Compare: []*pb.Compare{k.horizonIs(pb.Compare_GREATER, t-1)},
		Failure: []*pb.RequestOp{putOp(k.horizon(), encodeHorizon(t), 0)},
	})
}

// decodeHorizon returns 0 if a probe found none.
func decodeHorizon(found *pb.RangeResponse) int64 {
	if len(found.Kvs) == 0 || len(found.Kvs[0].Value) != 8 {
		return 0
	}
	return int64(binary.BigEndian.Uint64(found.Kvs[0].Value))
}

func (k keyspace) skewed(ahead int64) error {
	return fmt.Errorf("an entry in etcd has expired for another process, whose clock was at least %v ahead of this one's: "+
		"set the clocks right, and then wait that long or delete the key %s", time.Duration(ahead)*time.Millisecond, k.horizon())
}
