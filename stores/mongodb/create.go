package mongodb

import (
	"context"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/kvmap/kvmap/stores/mongodb/internal/failure"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
)

func prepare(ctx context.Context, ns *layout.Namespace, collections []layout.Collection, readOnly bool) error {
	if readOnly {
		return nil
	}
	for _, c := range collections {
		err := failure.Retry(ctx, ns.Timeout, func() error { return create(ctx, ns, c) },
			failure.LockBusy, failure.ConflictingOperation)
		if err != nil {
			return fmt.Errorf("creating %s: %w", ns.FullName(c), err)
		}
	}
	return nil
}

// create makes a collection with its indexes. Each step may be repeated, and run by several processes at once.
func create(ctx context.Context, ns *layout.Namespace, c layout.Collection) error {
	var err error
	if ns.Sharded && c.Hashed {
		err = ns.Client.Database("admin").RunCommand(ctx, bson.D{
			{Key: "shardCollection", Value: ns.FullName(c)},
			{Key: "key", Value: bson.D{{Key: layout.FieldID, Value: "hashed"}}},
		}).Err()
	} else {
		err = ns.Database.CreateCollection(ctx, ns.CollectionName(c))
	}
	if err != nil && !failure.HasCode(err, failure.NamespaceExists) {
		return err
	}
	var indexes []mongo.IndexModel
	for _, keys := range c.Indexes {
		indexes = append(indexes, mongo.IndexModel{Keys: keys})
	}
	if c.Expiring {
		indexes = append(indexes, mongo.IndexModel{
			Keys:    bson.D{{Key: layout.FieldExpires, Value: 1}},
			Options: options.Index().SetSparse(true).SetExpireAfterSeconds(int32(c.Grace.Seconds())),
		})
	}
	if len(indexes) == 0 {
		return nil
	}
	_, err = ns.Collection(c).Indexes().CreateMany(ctx, indexes)
	return err
}
