package mongodb

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/merge"
	"github.com/kvmap/kvmap/stores/mongodb/internal/failure"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
)

// snapshot reads at one cluster time. It holds nothing on the server.
type snapshot struct {
	reader
	getter *merge.Getter
}

// noEntries is past every space. As a range of a hashed key, it is asked of every shard.
var noEntries = interval{low: "\x7f", high: "\x7f\x7f"}

// Snapshot implements [stores.Snapshotter].
func (s *store) Snapshot(ctx context.Context) (stores.Snapshot, error) {
	// The time of a majority read on every shard is past each commit that has returned,
	// through whichever router.
	reply, err := s.run(ctx, s.scanCommand([]interval{noEntries}, false))
	if err != nil {
		return nil, err
	}
	t, i, ok := reply.Lookup("operationTime").TimestampOK()
	if !ok {
		return nil, stores.Errorf(stores.ErrUnsupported, "the server does not tell its cluster time")
	}
	now, err := s.now(ctx)
	if err != nil {
		return nil, err
	}
	concern := bsoncore.NewDocumentBuilder().AppendString("level", "snapshot").AppendTimestamp("atClusterTime", t, i).Build()
	past := &snapshot{reader: newReader(s, concern, layout.Moment{Time: bson.Timestamp{T: t, I: i}, Now: int64(now)})}
	past.getter = merge.New(past.fetch)
	if !s.ns.Sharded {
		return past, nil
	}
	// Until it has heard of that time, a shard that is behind could give a later commit an earlier one.
	if err := syncShards(layout.WithoutSession(ctx), s.ns); err != nil {
		return nil, err
	}
	return past, nil
}

// syncShards commits a transaction that reads nothing from every shard, which brings each durably up to
// the client's cluster time. A read at that time would too, but would wait for an idle shard's next journal flush.
func syncShards(ctx context.Context, ns *layout.Namespace) error {
	session, err := ns.Client.StartSession(options.Session().SetCausalConsistency(false))
	if err != nil {
		return err
	}
	defer session.EndSession(ctx)
	settings := options.Transaction().SetReadPreference(readpref.Primary()).
		SetReadConcern(readconcern.Local()).SetWriteConcern(writeconcern.Majority())
	return failure.Within(ctx, ns.Timeout, func(ctx context.Context) error {
		_, err := session.WithTransaction(ctx, func(ctx context.Context) (any, error) {
			cursor, err := ns.Collection(layout.Entries).Find(ctx, bson.D{{Key: layout.FieldID, Value: noEntries.condition()}})
			if err != nil {
				return nil, err
			}
			return nil, cursor.Close(ctx)
		}, settings)
		return err
	})
}

func (s *snapshot) Get(ctx context.Context, keys []stores.Key, visit visitor) error {
	return s.getter.Get(ctx, keys, visit)
}

func (*snapshot) Close() error { return nil }
