package mongodb

import (
	"context"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"

	"github.com/kvmap/kvmap/stores/mongodb/internal/failure"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
)

// rivalry has the codes of a step that met another process's.
var rivalry = []int{failure.LockBusy, failure.ConflictingOperation, failure.NamespaceExists, failure.WriteConflict}

var hashedID = bson.D{{Key: layout.FieldID, Value: "hashed"}}

// prepare completes the collections, or for a read-only store only sees that the user may read the entries.
func prepare(ctx context.Context, ns *layout.Namespace, collections []layout.Collection, readOnly bool) error {
	if readOnly {
		return failure.Within(ctx, ns.Timeout, func(ctx context.Context) error {
			_, err := listIndexes(ctx, ns, layout.Entries)
			return err
		})
	}
	var group errgroup.Group
	for _, c := range collections {
		group.Go(func() error {
			err := failure.Retry(ctx, ns.Timeout, func() error { return complete(ctx, ns, c) }, rivalry...)
			if err != nil {
				return fmt.Errorf("preparing the collection %s: %w", ns.FullName(c), err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil || !ns.Sharded {
		return err
	}
	return inspectShards(ctx, ns)
}

// index is what the server says of one.
type index struct {
	Key       bson.D   `bson:"key"`
	Collation bson.Raw `bson:"collation"`
}

func (i index) isShardKey() bool { return len(i.Key) == 1 && i.Key[0].Value == "hashed" }

// listIndexes returns none if the collection does not exist.
func listIndexes(ctx context.Context, ns *layout.Namespace, c layout.Collection) ([]index, error) {
	cursor, err := ns.Collection(c).Indexes().List(ctx)
	if err != nil {
		return nil, err
	}
	var indexes []index
	for cursor.Next(ctx) {
		var listed index
		if err := bson.Unmarshal(cursor.Current, &listed); err != nil {
			return nil, err
		}
		indexes = append(indexes, listed)
	}
	if !ns.Sharded && slices.ContainsFunc(indexes, index.isShardKey) {
		if err := refuseShard(ctx, ns); err != nil {
			return nil, err
		}
	}
	// The first is the index of _id, which has the collection's collation.
	if len(indexes) > 0 && indexes[0].Collation != nil {
		return nil, unsupported("the collection %s has a collation, which would reorder keys: drop it, or use another namespace", ns.FullName(c))
	}
	return indexes, cursor.Err()
}

// complete makes what a collection lacks. Each step may be repeated, and run by several processes at once.
func complete(ctx context.Context, ns *layout.Namespace, c layout.Collection) error {
	existing, err := listIndexes(ctx, ns, c)
	if err != nil {
		return err
	}
	if ns.Sharded && c.Hashed {
		err = shard(ctx, ns, c, len(existing) > 0)
	} else if len(existing) == 0 {
		err = ns.Database.CreateCollection(ctx, ns.CollectionName(c))
	}
	if err != nil {
		return err
	}

	var missing []mongo.IndexModel
	add := func(keys bson.D, settings *options.IndexOptionsBuilder) {
		sameFields := func(i index) bool {
			return slices.EqualFunc(i.Key, keys, func(a, b bson.E) bool { return a.Key == b.Key })
		}
		if !slices.ContainsFunc(existing, sameFields) {
			missing = append(missing, mongo.IndexModel{Keys: keys, Options: settings})
		}
	}
	for _, keys := range c.Indexes {
		add(keys, options.Index())
	}
	if c.Expiring {
		add(bson.D{{Key: layout.FieldExpires, Value: 1}},
			options.Index().SetSparse(true).SetExpireAfterSeconds(int32(c.Grace.Seconds())))
	}
	if len(missing) == 0 {
		return nil
	}
	_, err = ns.Collection(c).Indexes().CreateMany(ctx, missing)
	return err
}

// shard shards a collection unless it is already. One exists unsharded if its replica set has become a shard.
func shard(ctx context.Context, ns *layout.Namespace, c layout.Collection, exists bool) error {
	if exists {
		stats, err := ns.Database.RunCommand(ctx, bson.D{{Key: "collStats", Value: ns.CollectionName(c)}}).Raw()
		if err != nil {
			return err
		}
		if sharded, _ := stats.Lookup("sharded").BooleanOK(); sharded {
			return nil
		}
		if _, err := ns.Collection(c).Indexes().CreateOne(ctx, mongo.IndexModel{Keys: hashedID}); err != nil {
			return err
		}
	}
	command := bson.D{{Key: "shardCollection", Value: ns.FullName(c)}, {Key: "key", Value: hashedID}}
	err := ns.Client.Database("admin").RunCommand(ctx, command).Err()
	if failure.HasCode(err, failure.Unauthorized) {
		return fmt.Errorf("the first Open needs the action enableSharding on the database: %w", err)
	}
	return err
}
