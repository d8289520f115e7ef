package changes

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/mongodb/internal/failure"
)

// head sums up one slot's commits to a log. Its ID is the log, a blank and the slot. The head with
// no slot sums up those that have been merged.
type head struct {
	ID      string         `bson:"_id"`
	Commits int64          `bson:"n"`
	Digest  int64          `bson:"d"`
	Floor   bson.Timestamp `bson:"t"`
	// Last is an encoded commit.
	Last []byte `bson:"c"`
}

func endOf(heads []head) (end position) {
	for _, h := range heads {
		end.commits += h.Commits
		end.digest ^= h.Digest
		end.floor = later(end.floor, h.Floor)
	}
	return end
}

// addition returns the update that adds commits to a head.
func addition(t total, floor bson.Timestamp) bson.D {
	return bson.D{
		{Key: "$inc", Value: field("n", t.commits)},
		{Key: "$bit", Value: field("d", field("xor", t.digest))},
		{Key: "$max", Value: field("t", floor)},
	}
}

// state is a log at one cluster time.
type state struct {
	heads []head
	end   position
	time  bson.Timestamp
	// settled is a time by which each commit of the state is in the oplog. That of a commit
	// across shards gets there after its commit timestamp.
	settled bson.Timestamp
}

// readHeads reads the matching heads at a cluster time, or with the zero time as they are now.
func (l *Logs) readHeads(ctx context.Context, filter bson.D, at bson.Timestamp) (state, error) {
	if !at.IsZero() {
		heads, settled, err := find[head](ctx, l, l.heads, filter, snapshotAt(at))
		return state{heads: heads, end: endOf(heads), time: at, settled: settled}, err
	}
	var s state
	err := failure.Retry(ctx, l.ns.Timeout, func() error {
		now, err := l.now(ctx)
		if err != nil {
			return err
		}
		if now.IsZero() {
			return stores.Errorf(stores.ErrUnsupported, "the server does not tell its cluster time")
		}
		if err := l.flush(ctx); err != nil {
			return err
		}
		s, err = l.readHeads(ctx, filter, now)
		return err
	}, snapshotLost...)
	return s, err
}

// snapshotLost has the codes for a time that the server cannot read at, as after a restart.
var snapshotLost = []int{failure.SnapshotTooOld, failure.SnapshotUnavailable, failure.StaleChunkHistory}

// Stamp returns the stamp of a log's end: the number of its commits and their digest.
func Stamp(end []byte) (s stores.Stamp) {
	copy(s[:], end)
	return s
}

// End returns the position after a log's last entry at a cluster time, or with the zero time now.
// It is nil for a log without commits.
func (l *Logs) End(ctx context.Context, log string, at bson.Timestamp) ([]byte, error) {
	s, err := l.readHeads(ctx, idsOf(log), at)
	return s.end.encode(), err
}

// EndIn is [Logs.End] in the transaction of ctx. It locks nothing.
func (l *Logs) EndIn(ctx context.Context, log string) ([]byte, error) {
	heads, err := l.headsIn(ctx, idsOf(log))
	return endOf(heads).encode(), err
}

func (l *Logs) headsIn(ctx context.Context, filter bson.D, opts ...options.Lister[options.FindOptions]) (heads []head, _ error) {
	cursor, err := l.heads.Find(ctx, filter, opts...)
	if err != nil {
		return nil, err
	}
	err = cursor.All(ctx, &heads)
	return heads, err
}

const (
	// mergeInterval is how long a head is idle before it is merged, and how often a writer looks for such heads.
	mergeInterval = 10 * time.Minute
	mergeTimeout  = 30 * time.Second
	// maxMerged bounds the heads of one transaction.
	maxMerged = 500
)

// mergeIfDue starts a merge in the background. The caller holds l.mu.
func (l *Logs) mergeIfDue(log string) {
	clock := l.clock.Load()
	if time.Since(l.merged[log]) < mergeInterval || clock == nil || l.background.Err() != nil {
		return
	}
	l.merged[log] = time.Now()
	l.merges.Go(func() {
		ctx, cancel := context.WithTimeout(l.background, mergeTimeout)
		defer cancel()
		idleSince := bson.Timestamp{T: clock.time.T - uint32(mergeInterval/time.Second)}
		if err := l.Merge(ctx, log, idleSince); l.background.Err() == nil {
			l.ns.Reports.Fail("cleanup", "the heads of a MongoDB log could not be merged, and are left to the next merge", err)
		}
	})
}

// Merge replaces the heads that have been idle since a time with their sum, so that those of
// slots that are gone do not pile up. It does not move the log's end.
func (l *Logs) Merge(ctx context.Context, log string, idleSince bson.Timestamp) error {
	idle := append(idsOf(log), bson.E{Key: "t", Value: field("$lt", idleSince)}, bson.E{Key: "c", Value: field("$exists", true)})
	if heads, err := l.headsIn(ctx, idle, options.Find().SetLimit(1)); len(heads) == 0 {
		return err
	}
	return l.transact(ctx, func(ctx context.Context) error {
		heads, err := l.headsIn(ctx, idle, options.Find().SetLimit(maxMerged))
		if len(heads) == 0 || err != nil {
			return err
		}
		ids := make([]string, len(heads))
		for i, h := range heads {
			ids[i] = h.ID
		}
		if _, err := l.heads.DeleteMany(ctx, field("_id", field("$in", ids))); err != nil {
			return err
		}
		sum := endOf(heads)
		_, err = l.heads.UpdateOne(ctx, field("_id", log+" "), addition(sum.total, sum.floor), options.UpdateOne().SetUpsert(true))
		return err
	})
}
