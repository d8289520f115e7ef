package changes

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/remote"
	"github.com/kvmap/kvmap/stores/mongodb/internal/failure"
)

const (
	// cappedPositionLost is the code for an oplog that has overtaken its reader.
	cappedPositionLost = 136

	// awaitTime is how long a shard waits for more events before it says how far it has read.
	awaitTime = 5 * time.Millisecond
	// eventsPerRead replaces the server's first batch of 101.
	eventsPerRead = 10_000
	closeTimeout  = time.Second
)

// event is an update of a head.
type event struct {
	// Written is the time in the oplog. A transaction across shards is written there after its
	// commit timestamp, at a different time on each shard, and its events have Committed.
	Written   bson.Timestamp `bson:"clusterTime"`
	Committed bson.Timestamp `bson:"commitTimestamp"`
	Commit    []byte         `bson:"c"`
}

// requireCommitTimestamps refuses a cluster whose change streams cannot tell the order of commits.
func (l *Logs) requireCommitTimestamps(ctx context.Context) error {
	if !l.ns.Sharded || l.ordered.Load() {
		return nil
	}
	var build struct {
		Version []int `bson:"versionArray"`
	}
	if err := l.ns.Database.RunCommand(ctx, field("buildInfo", 1)).Decode(&build); err != nil {
		return err
	}
	if slices.Compare(build.Version, []int{8, 2, 1}) < 0 {
		return stores.Errorf(stores.ErrUnsupported, "to follow a log, a sharded cluster needs MongoDB 8.2.1 or later")
	}
	l.ordered.Store(true)
	return nil
}

// replay reads the oplog for the last commits of s, in order, back to the position at most.
// It reports whether they lead from the position to the end of s.
func (f *follower) replay(ctx context.Context, s state) (_ []commit, complete bool, _ error) {
	if f.from.IsZero() {
		if stored, err := f.startAtOldestStored(ctx, s); !stored {
			return nil, false, err
		}
	}
	for {
		commits, complete, err := f.readStream(ctx, s)
		if failure.HasCode(err, failure.CursorNotFound, failure.QueryPlanKilled) {
			return nil, false, remote.Unavailable(err)
		}
		if !isHistoryLost(err) {
			return commits, complete, err
		}
		if !f.from.Before(s.time) {
			return nil, false, nil
		}
		// The part of the oplog that is gone may have had no commit to this log.
		if err := f.startAtOldestInOplog(ctx, s); err != nil {
			return nil, false, err
		}
	}
}

// startAtOldestStored reports false if no commit of s is stored.
func (f *follower) startAtOldestStored(ctx context.Context, s state) (bool, error) {
	first, _, err := find[document](ctx, f.Logs, f.entries, field("l", f.log), majorityAfter(s.time),
		bson.E{Key: "sort", Value: field("t", 1)}, bson.E{Key: "limit", Value: 1}, bson.E{Key: "projection", Value: field("t", 1)})
	if len(first) == 0 || first[0].Floor.After(s.time) {
		return false, err
	}
	f.from = first[0].Floor
	return true, nil
}

func isHistoryLost(err error) bool {
	return failure.HasCode(err, failure.ChangeStreamHistoryLost, cappedPositionLost)
}

// startAtOldestInOplog bisects, since a client of mongos cannot read where the oplogs begin.
func (f *follower) startAtOldestInOplog(ctx context.Context, s state) error {
	lost, kept := ordinal(f.from), ordinal(s.time)
	for kept-lost > 1 {
		middle := lost + (kept-lost)/2
		err := f.probe(ctx, timestampOf(middle))
		switch {
		case err == nil:
			kept = middle
		case isHistoryLost(err):
			lost = middle
		default:
			return err
		}
	}
	f.from = timestampOf(kept)
	return nil
}

// probe returns the error of a change stream that begins at a time.
func (f *follower) probe(ctx context.Context, from bson.Timestamp) error {
	stream, err := f.openStream(ctx, from)
	if err != nil {
		return err
	}
	defer closeCursor(ctx, stream.Close)
	// mongos asks the shards for events only after the first batch.
	if !stream.TryNext(ctx) && stream.Err() == nil {
		stream.TryNext(ctx)
	}
	return stream.Err()
}

func (f *follower) openStream(ctx context.Context, from bson.Timestamp) (*mongo.ChangeStream, error) {
	pipeline := mongo.Pipeline{
		field("$match", bson.D{
			{Key: "operationType", Value: field("$in", []string{"insert", "update"})},
			{Key: "documentKey._id", Value: idsOf(f.log)[0].Value},
		}),
		field("$project", bson.D{
			{Key: "clusterTime", Value: 1},
			{Key: "commitTimestamp", Value: 1},
			{Key: "c", Value: field("$ifNull", []string{"$fullDocument.c", "$updateDescription.updatedFields.c"})},
		}),
	}
	opts := options.ChangeStream().SetStartAtOperationTime(&from).SetMaxAwaitTime(awaitTime).SetBatchSize(eventsPerRead)
	if f.ns.Sharded {
		opts.SetShowExpandedEvents(true).SetCustomPipeline(bson.M{"showCommitTimestamp": true})
	}
	return f.heads.Watch(ctx, pipeline, opts)
}

// closeCursor frees the server's cursor even if ctx has ended.
func closeCursor(ctx context.Context, kill func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	_ = kill(ctx) // the server times a cursor out
}

// readStream is one attempt of replay.
func (f *follower) readStream(ctx context.Context, s state) (commits []commit, complete bool, _ error) {
	if err := f.nudge(ctx); err != nil {
		return nil, false, err
	}
	stream, err := f.openStream(ctx, f.from)
	if err != nil {
		return nil, false, err
	}
	defer closeCursor(ctx, stream.Close)
	missing := s.end.commits - f.position.commits
	for first := true; ; first = false {
		read := len(commits)
		if commits, err = f.readBatch(ctx, stream, s, commits); err != nil {
			return nil, false, err
		}
		passed := !first && f.hasPassed(stream, s.settled)
		if passed || int64(len(commits)) >= missing {
			slices.SortFunc(commits, func(a, b commit) int { return cmp.Or(a.time.Compare(b.time), cmp.Compare(a.id, b.id)) })
			last := commits[max(0, int64(len(commits))-missing):]
			complete = before(s.end.total, last) == f.position.total
			if complete || passed {
				return last, complete, nil
			}
		}
		if !first && len(commits) == read {
			if err := f.nudge(ctx); err != nil {
				return nil, false, err
			}
		}
	}
}

// readBatch adds the commits of the stream's next batch that are from f.from to the time of s.
func (f *follower) readBatch(ctx context.Context, stream *mongo.ChangeStream, s state, commits []commit) ([]commit, error) {
	for stream.TryNext(ctx) {
		var e event
		if err := stream.Decode(&e); err != nil {
			return nil, stores.Errorf(stores.ErrCorrupt, "log %s is damaged in MongoDB: %v", f.log, err)
		}
		c, ok := decodeCommit(e.Commit) // a merge has none
		c.time = cmp.Or(e.Committed, e.Written)
		if ok && !c.time.Before(f.from) && !c.time.After(s.time) {
			commits = append(commits, c)
		}
		if stream.RemainingBatchLength() == 0 {
			break
		}
	}
	return commits, stream.Err()
}

// hasPassed reports whether the stream has given every event up to t. A resume token is in
// hexadecimal, and begins with a byte for the type and then the time that the stream has reached.
func (f *follower) hasPassed(stream *mongo.ChangeStream, t bson.Timestamp) bool {
	token, _ := stream.ResumeToken().Lookup("_data").StringValueOK()
	if len(token) < 2+16 {
		return false
	}
	reached, _ := strconv.ParseUint(token[2:2+16], 16, 64) // 0 if it is malformed
	// On a replica set, the events of one time are one transaction's, which has one for a log.
	return reached > ordinal(t) || !f.ns.Sharded && reached == ordinal(t)
}

// nudge makes each shard and the config server write a no-op if it is behind the cluster's time,
// so that mongos releases the events before. It only reads, and so needs no right to write.
func (f *follower) nudge(ctx context.Context) error {
	if !f.ns.Sharded {
		return nil
	}
	if err := f.flush(ctx); err != nil {
		return err
	}
	// The first flush has moved the time on, and the second brings every shard to it.
	now, err := f.now(ctx)
	if err != nil {
		return err
	}
	if err := f.flush(ctx); err != nil {
		return err
	}
	// A user who may not read this waits for the config server's own no-op.
	_ = f.ns.Client.Database("config").RunCommand(ctx, bson.D{
		{Key: "find", Value: "version"}, {Key: "singleBatch", Value: true}, {Key: "readConcern", Value: majorityAfter(now)},
	}).Err()
	// Unlike a find, a change stream also goes to the shards that have none of the collection.
	cursor, err := f.ns.Database.RunCommandCursor(ctx, bson.D{
		{Key: "aggregate", Value: f.heads.Name()},
		{Key: "pipeline", Value: mongo.Pipeline{field("$changeStream", bson.D{})}},
		{Key: "cursor", Value: field("batchSize", 0)},
		{Key: "readConcern", Value: majorityAfter(now)},
	})
	if err != nil {
		return err
	}
	closeCursor(ctx, cursor.Close)
	return nil
}
