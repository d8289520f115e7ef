package mongodb

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
)

// Count aggregates, since the command count reads no snapshot.
func (r *reader) Count(ctx context.Context, rng stores.Range) (int, error) {
	ids := intervalOf(&rng)
	if ids.empty() {
		return 0, nil
	}
	now, err := r.now(ctx)
	if err != nil {
		return 0, err
	}
	expired := bson.D{{Key: "$lte", Value: bson.DateTime(now)}}
	pipeline := []bson.D{{{Key: "$match", Value: bson.D{
		{Key: layout.FieldID, Value: ids.condition()},
		{Key: layout.FieldExpires, Value: bson.D{{Key: "$not", Value: expired}}},
	}}}}
	if rng.Limit > 0 {
		pipeline = append(pipeline, bson.D{{Key: "$limit", Value: rng.Limit}})
	}
	kind, stages, err := bson.MarshalValue(append(pipeline, bson.D{{Key: "$count", Value: "n"}}))
	if err != nil {
		return 0, err
	}
	command := bsoncore.AppendValueElement(r.command("aggregate", len(stages)), "pipeline",
		bsoncore.Value{Type: bsoncore.Type(kind), Data: stages})
	command = bsoncore.AppendDocumentElement(command, "hint", idAscending)
	reply, err := r.runLong(ctx, bsoncore.AppendDocumentElement(command, "cursor", bsoncore.NewDocumentBuilder().Build()))
	if err != nil {
		return 0, err
	}
	batch, err := firstBatch(reply)
	n, _ := bson.Raw(batch).Lookup("0", "n").AsInt64OK() // there is no document for 0
	return int(n), err
}

func (v interval) condition() bson.D {
	return bson.D{{Key: "$gte", Value: v.low}, {Key: "$lt", Value: v.high}}
}
