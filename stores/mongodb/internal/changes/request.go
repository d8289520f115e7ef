package changes

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/mongodb/internal/failure"
)

func field[T any](key string, value T) bson.D { return bson.D{{Key: key, Value: value}} }

// idsOf matches the documents of a log. Their IDs begin with its name and a blank.
func idsOf(log string) bson.D {
	return field("_id", bson.D{{Key: "$gte", Value: log + " "}, {Key: "$lt", Value: log + "!"}})
}

func majority() bson.D { return field("level", "majority") }

// majorityAfter sees every commit up to t. A shard that is behind t writes a no-op to catch up.
func majorityAfter(t bson.Timestamp) bson.D {
	return append(majority(), bson.E{Key: "afterClusterTime", Value: t})
}

func snapshotAt(t bson.Timestamp) bson.D {
	return bson.D{{Key: "level", Value: "snapshot"}, {Key: "atClusterTime", Value: t}}
}

// find returns the matching documents, and a cluster time that is not before any write which
// the shards it reached had made.
func find[T any](
	ctx context.Context, l *Logs, c *mongo.Collection, filter, concern bson.D, more ...bson.E,
) (found []T, now bson.Timestamp, _ error) {
	command := bson.D{{Key: "find", Value: c.Name()}, {Key: "filter", Value: filter}, {Key: "readConcern", Value: concern}}
	command = append(command, more...)
	err := failure.Retry(ctx, l.ns.Timeout, func() (err error) {
		found, now, err = findOnce[T](ctx, c.Database(), command)
		return err
	}, failure.QueryPlanKilled, failure.CursorNotFound)
	return found, now, err
}

func findOnce[T any](ctx context.Context, db *mongo.Database, command bson.D) ([]T, bson.Timestamp, error) {
	session, err := db.Client().StartSession(options.Session().SetCausalConsistency(false))
	if err != nil {
		return nil, bson.Timestamp{}, err
	}
	defer session.EndSession(ctx)
	inSession := mongo.NewSessionContext(ctx, session)
	cursor, err := db.RunCommandCursor(inSession, command)
	if err != nil {
		return nil, bson.Timestamp{}, err
	}
	var found []T
	if err := cursor.All(inSession, &found); err != nil {
		return nil, bson.Timestamp{}, err
	}
	return found, clusterTime(session.ClusterTime()), nil
}

// clusterTime returns the time that a reply carries.
func clusterTime(reply bson.Raw) (t bson.Timestamp) {
	t.T, t.I, _ = reply.Lookup("$clusterTime", "clusterTime").TimestampOK()
	return t
}

// now returns a cluster time that is not before any append which has returned.
func (l *Logs) now(ctx context.Context) (bson.Timestamp, error) {
	// No head has such an ID, and a range goes to every shard.
	_, now, err := find[head](ctx, l, l.heads, idsOf(""), majority())
	return now, err
}

// flush brings the shards of the heads up to the cluster's time, durably, so that a snapshot can be read there
// at once. Otherwise it would wait until each idle shard's journal is next flushed. It needs no right to write.
func (l *Logs) flush(ctx context.Context) error {
	if !l.ns.Sharded {
		return nil
	}
	return l.transact(ctx, func(ctx context.Context) error {
		_, err := l.headsIn(ctx, idsOf(""))
		return err
	})
}

// transact runs body in a transaction, again after a conflict or an outage, until the namespace's timeout.
func (l *Logs) transact(ctx context.Context, body func(context.Context) error) error {
	session, err := l.ns.Client.StartSession()
	if err != nil {
		return err
	}
	defer session.EndSession(ctx)
	concerns := options.Transaction().SetReadConcern(readconcern.Snapshot()).SetWriteConcern(writeconcern.Majority()).
		SetReadPreference(readpref.Primary())
	limited, cancel := context.WithTimeout(ctx, l.ns.Timeout)
	defer cancel()
	_, err = session.WithTransaction(limited, func(ctx context.Context) (any, error) { return nil, body(ctx) }, concerns)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return stores.Errorf(stores.ErrUnavailable, "MongoDB has not ended a transaction within %v: %v", l.ns.Timeout, err)
	}
	return failure.Explain(ctx, err)
}

func later(a, b bson.Timestamp) bson.Timestamp {
	if a.After(b) {
		return a
	}
	return b
}

// ordinal returns a number that sorts as t does, and timestampOf is its inverse.
func ordinal(t bson.Timestamp) uint64 { return uint64(t.T)<<32 | uint64(t.I) }

func timestampOf(n uint64) bson.Timestamp { return bson.Timestamp{T: uint32(n >> 32), I: uint32(n)} }
