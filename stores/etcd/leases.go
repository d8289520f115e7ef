package etcd

import (
	"context"
	"fmt"
	"maps"
	"math/bits"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// minSpan is the shortest interval of expiry times that share a lease, in milliseconds.
	minSpan = 4096
	// maxUses is how often a lease is reused. It bounds the server's work to end the lease, and also
	// that of each write under it, for which etcd checks the user's rights on all the lease's keys.
	maxUses = 1000
)

// leases hands out the etcd leases that delete entries soon after they expire. Entries that expire
// at about the same time share a lease, so few commits need a new one.
type leases struct {
	client pb.LeaseClient

	mu    sync.Mutex
	byEnd map[int64]*lease // by the end of the interval that it serves, in Unix milliseconds
}

type lease struct {
	id   int64
	ends time.Time // at the earliest, on the monotonic clock
	uses int
}

func newLeases(client pb.LeaseClient) *leases {
	return &leases{client: client, byEnd: map[int64]*lease{}}
}

// leaseFor returns a lease that ends after expires, or 0 if that is too far off for any lease.
func (l *leases) leaseFor(ctx context.Context, expires int64) (id int64, err error) {
	now := time.Now()
	left := max(0, expires-now.UnixMilli())
	if left/1000 > clientv3.MaxLeaseTTL/2 {
		return 0, nil
	}
	// The interval is a power of two, up to a sixteenth of the time left.
	span := int64(1) << (bits.Len64(uint64(max(left/16, minSpan))) - 1)
	end := (expires/span + 1) * span
	if id := l.reuse(end, now.Add(time.Duration(left)*time.Millisecond)); id != 0 {
		return id, nil
	}
	seconds := max(0, end-now.UnixMilli())/1000 + 1
	granted, err := withLeader(ctx, func(ctx context.Context) (*pb.LeaseGrantResponse, error) {
		return l.client.LeaseGrant(ctx, &pb.LeaseGrantRequest{TTL: seconds})
	})
	if err != nil {
		return 0, fmt.Errorf("get a lease from etcd: %w", markUnavailable(ctx, explainError(ctx, err)))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.byEnd, func(_ int64, old *lease) bool { return old.ends.Before(now) })
	l.byEnd[end] = &lease{id: granted.ID, ends: now.Add(time.Duration(seconds) * time.Second)}
	return granted.ID, nil
}

// reuse returns the cached lease for an interval, or 0 if there is none that lasts until needed. A
// cached one can be too short after the wall clock has been set back.
func (l *leases) reuse(end int64, needed time.Time) (id int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	known := l.byEnd[end]
	if known == nil || known.uses == maxUses || known.ends.Before(needed) {
		return 0
	}
	known.uses++
	return known.id
}

// clearCache forgets all leases, after etcd has said that one of them is gone.
func (l *leases) clearCache() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.byEnd)
}
