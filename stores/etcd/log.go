package etcd

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/serverlog"
)

// A log has no counter for commits to compete for. Each commit puts its entries under keys of
// its own, and etcd's revision orders them. It also puts the log's end key, without comparing it.
// The version of that key counts the commits, so a follower can tell when one is missing.

// commitID is random. It tells a commit from one with the same revision after a restore.
type commitID [12]byte

// position is a place in a log: within a commit, or after it. The zero value is before the first.
type position struct {
	// created is the revision of the log's first commit. It changes when the log is dropped.
	created int64
	// revision is that of the commit, and version its number in the log, from 1.
	revision, version int64
	// left is how many of the commit's entries come after the position.
	left uint32
	id   commitID
}

const positionSize = 3*8 + 4 + len(commitID{})

func (p position) encode() []byte {
	b := make([]byte, 0, positionSize)
	b = binary.BigEndian.AppendUint64(b, uint64(p.created))
	b = binary.BigEndian.AppendUint64(b, uint64(p.revision))
	b = binary.BigEndian.AppendUint64(b, uint64(p.version))
	b = binary.BigEndian.AppendUint32(b, p.left)
	return append(b, p.id[:]...)
}

func decodePosition(b []byte) (p position, ok bool) {
	if len(b) != positionSize {
		return position{}, len(b) == 0
	}
	p = position{
		created:  int64(binary.BigEndian.Uint64(b)),
		revision: int64(binary.BigEndian.Uint64(b[8:])),
		version:  int64(binary.BigEndian.Uint64(b[16:])),
		left:     binary.BigEndian.Uint32(b[24:]),
		id:       commitID(b[28:]),
	}
	return p, p == position{} || p.created > 0 && p.revision >= p.created && p.version > 0
}

// endPosition returns the position that a log's end key stands for. The key's value is tagLogEnd
// and the ID of the last commit.
func endPosition(kv *mvccpb.KeyValue) (p position, ok bool) {
	if len(kv.Value) != 1+len(p.id) || kv.Value[0] != tagLogEnd {
		return position{}, false
	}
	return position{created: kv.CreateRevision, revision: kv.ModRevision, version: kv.Version, id: commitID(kv.Value[1:])}, true
}

// logKey is the key of a log's entry.
type logKey struct {
	// expires comes first, so that a range of keys holds the entries that outlast a lease.
	expires int64
	id      commitID
	// count is how many entries the commit has in the log, and left how many of them follow this one.
	count, left uint32
}

const logKeySize = 8 + len(commitID{}) + 2*4

func (k logKey) encode() []byte {
	b := make([]byte, 0, logKeySize)
	b = binary.BigEndian.AppendUint64(b, uint64(k.expires))
	b = append(b, k.id[:]...)
	b = binary.BigEndian.AppendUint32(b, k.count)
	return binary.BigEndian.AppendUint32(b, k.left)
}

func decodeLogKey(b []byte) (k logKey, ok bool) {
	if len(b) != logKeySize {
		return logKey{}, false
	}
	k = logKey{
		expires: int64(binary.BigEndian.Uint64(b)),
		id:      commitID(b[8:]),
		count:   binary.BigEndian.Uint32(b[20:]),
		left:    binary.BigEndian.Uint32(b[24:]),
	}
	return k, k.left < k.count
}

func (k logKey) isFirst() bool { return k.left == k.count-1 }

func (k logKey) hasExpired() bool {
	now := readClock()
	return now.Passed(k.expires)
}

func (k keyspace) logEnd(log string) []byte { return k.entry(log, []byte(stores.LogEndKey)) }

// appendOps adds the operations for a commit's appends to ops, and their comparisons to c.
func (s *store) appendOps(ctx context.Context, c *conditions, ops []*pb.RequestOp, appends []stores.Append) ([]*pb.RequestOp, error) {
	for _, entries := range serverlog.ByLog(appends) {
		log := entries[0].Log
		lease := newLogLease(entries, c.logExpiries[log])
		c.addLogLease(lease)
		leaseID, err := s.leases.leaseFor(ctx, lease.until)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(entries, func(a stores.Append) bool { return a.Expires != 0 }) {
			ops = append(ops, putOp(s.keys.expiryMarker(log), nil, 0))
		}
		key := logKey{count: uint32(len(entries)), left: uint32(len(entries))}
		rand.Read(key.id[:])
		for _, a := range entries {
			key.expires = keyExpiry(a)
			key.left--
			ops = append(ops, putOp(s.keys.entry(log, key.encode()), encode(a.Value, a.Expires), leaseID))
		}
		// A watch gives events in the order of the operations, so this one ends the commit's.
		ops = append(ops, putOp(s.keys.logEnd(log), append([]byte{tagLogEnd}, key.id[:]...), 0))
	}
	return ops, nil
}

func damagedLog(log string) error {
	return stores.Errorf(stores.ErrCorrupt, "log %s is damaged in etcd, or is a space that is not a log", log)
}
