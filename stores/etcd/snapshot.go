package etcd

import (
	"cmp"
	"context"
	"errors"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

// moment is a revision to read at, and the time by which to judge expiry. The zero value is the present.
type moment struct {
	revision int64
	clock    expiry.Clock
}

// snapshot is a copy of the store that reads at one moment. It holds nothing on the server.
type snapshot struct{ *store }

// Snapshot implements [stores.Snapshotter].
func (s *store) Snapshot(ctx context.Context) (stores.Snapshot, error) {
	now := readClock()
	reply, err := s.read(ctx, rangeOp(&pb.RangeRequest{Key: []byte(s.keys)}))
	if err != nil {
		return nil, err
	}
	past := *s
	past.at = moment{revision: reply.Header.Revision, clock: now}
	return snapshot{&past}, nil
}

// Get shares no request with other gets, which read another revision.
func (s snapshot) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	return s.fetch(ctx, keys, visit)
}

func (snapshot) Close() error { return nil }

func (m moment) now() expiry.Clock { return cmp.Or(m.clock, readClock()) }

// pin makes a transaction of range requests read at the moment.
func (m moment) pin(txn *pb.TxnRequest) {
	if m.revision == 0 {
		return
	}
	for _, op := range txn.Success {
		op.GetRequestRange().Revision = m.revision
	}
}

// explain turns the error for a revision that etcd lacks into [stores.ErrSnapshotLost].
func (m moment) explain(err error) error {
	switch {
	case m.revision == 0:
		return err
	case errors.Is(err, rpctypes.ErrCompacted):
		return stores.Errorf(stores.ErrSnapshotLost,
			"the snapshot is lost: %w: read again, and for long reads raise etcd's --auto-compaction-retention", err)
	case errors.Is(err, rpctypes.ErrFutureRev):
		return stores.Errorf(stores.ErrSnapshotLost, "the snapshot is lost, as after a restore of the cluster: %w", err)
	}
	return err
}
