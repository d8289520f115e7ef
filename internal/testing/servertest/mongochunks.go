package servertest

import (
	"context"
	"fmt"
	"math"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// MongoChunk is a run of the hashes of a collection that is sharded on one hashed field.
type MongoChunk struct {
	// Collection is the full name, such as "kvmap.test1".
	Collection string   `bson:"-"`
	Shard      string   `bson:"shard"`
	Min        bson.Raw `bson:"min"`
	Max        bson.Raw `bson:"max"`
}

// Chunks returns the chunks of the sharded collections whose full names match a
// regular expression, by collection and then in order.
func (m *Mongo) Chunks(ctx context.Context, pattern string) ([]MongoChunk, error) {
	config := m.Client.Database("config")
	cursor, err := config.Collection("collections").Find(ctx, bson.M{"_id": bson.Regex{Pattern: pattern}})
	if err != nil {
		return nil, err
	}
	var collections []struct {
		Name string      `bson:"_id"`
		UUID bson.Binary `bson:"uuid"`
	}
	if err := cursor.All(ctx, &collections); err != nil {
		return nil, err
	}
	var all []MongoChunk
	for _, collection := range collections {
		cursor, err := config.Collection("chunks").Find(ctx, bson.M{"uuid": collection.UUID}, options.Find().SetSort(bson.M{"min": 1}))
		if err != nil {
			return nil, err
		}
		var chunks []MongoChunk
		if err := cursor.All(ctx, &chunks); err != nil {
			return nil, err
		}
		for _, chunk := range chunks {
			chunk.Collection = collection.Name
			all = append(all, chunk)
		}
	}
	return all, nil
}

// SplitChunk splits a chunk in the middle of its hashes.
func (m *Mongo) SplitChunk(c MongoChunk) error {
	middle := hashOf(c.Min, math.MinInt64)/2 + hashOf(c.Max, math.MaxInt64)/2
	return m.admin(bson.D{{Key: "split", Value: c.Collection}, {Key: "middle", Value: bson.M{c.Min.Index(0).Key(): middle}}})
}

// hashOf returns the hash in a chunk's bound, or open if it is MinKey or MaxKey.
func hashOf(bound bson.Raw, open int64) int64 {
	if hash, ok := bound.Index(0).Value().Int64OK(); ok {
		return hash
	}
	return open
}

// MoveChunk moves a chunk to the next shard. The old shard keeps its copy for 15
// minutes, and a move back waits for that, unless the shards have a lower
// orphanCleanupDelaySecs.
func (m *Mongo) MoveChunk(c MongoChunk) error {
	from := slices.IndexFunc(m.Sets, func(set *MongoSet) bool { return set.Name == c.Shard })
	if from < 0 {
		return fmt.Errorf("no shard is named %q", c.Shard)
	}
	to := m.Sets[(from+1)%len(m.Sets)]
	command := bson.D{{Key: "moveRange", Value: c.Collection}, {Key: "min", Value: c.Min}, {Key: "max", Value: c.Max}, {Key: "toShard", Value: to.Name}}
	// A shard under load may give a move up. The balancer would try again too.
	return retryMongo(func() error { return m.admin(command) })
}
