package etcd

import (
	"encoding/binary"
	"math"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/kvmap/kvmap/stores"
)

// An entry does not know its commit's number, so without etcd's history a follower that starts at the
// oldest could not tell that a later one has been removed. So none is: a commit's lease lasts until every
// earlier entry of the log has expired. An entry that expires before those stays, and shows the gap.

const (
	// neverExpires is the expiry in the key of an entry that has none, so that it sorts last.
	neverExpires = math.MaxInt64
	// leaseMargin is added to a lease, in milliseconds, so that it need not be chosen again
	// when a concurrent commit with a slightly later expiry comes first.
	leaseMargin = 2000
)

func keyExpiry(a stores.Append) int64 {
	if a.Expires == 0 {
		return neverExpires
	}
	return a.Expires
}

// logLease says how long etcd keeps a commit's entries in one log. It keeps all or none.
type logLease struct {
	log   string
	until int64
	// readIndex is that of the failure read which finds the log's latest expiry.
	readIndex int
}

// newLogLease returns one that outlasts the entries, and the latest expiry known in their log.
func newLogLease(entries []stores.Append, latest int64) logLease {
	for _, a := range entries {
		latest = max(latest, keyExpiry(a))
	}
	return logLease{log: entries[0].Log, until: min(latest, neverExpires-leaseMargin) + leaseMargin}
}

// addLogLease requires that no entry of the log expires after the lease ends.
func (c *conditions) addLogLease(l logLease) {
	if l.until == neverExpires {
		return
	}
	from, to := c.keys.bounds(l.log, binary.BigEndian.AppendUint64(nil, uint64(l.until+1)), []byte(stores.LogEndKey))
	l.readIndex = len(c.failureReads)
	c.logLeases = append(c.logLeases, l)
	c.add(&pb.Compare{
		Key: from, RangeEnd: to, Target: pb.Compare_VERSION, Result: pb.Compare_EQUAL,
		TargetUnion: &pb.Compare_Version{Version: 0},
	}, &pb.RangeRequest{
		Key: from, RangeEnd: to, KeysOnly: true, Limit: 1,
		SortTarget: pb.RangeRequest_KEY, SortOrder: pb.RangeRequest_DESCEND,
	})
}

// noteLogExpiries reports whether the failure reads show an entry that outlasts the commit's lease,
// and records its expiry for the next attempt.
func (c *conditions) noteLogExpiries(results []*pb.ResponseOp) (found bool, _ error) {
	for _, l := range c.logLeases {
		for _, kv := range results[l.readIndex].GetResponseRange().Kvs {
			key, ok := decodeLogKey(kv.Key[c.keys.entryPrefixLen(l.log):])
			if !ok || key.expires <= l.until {
				return false, damagedLog(l.log)
			}
			if c.logExpiries == nil {
				c.logExpiries = map[string]int64{}
			}
			c.logExpiries[l.log] = key.expires
			found = true
		}
	}
	return found, nil
}
