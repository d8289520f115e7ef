package servertest

import (
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
)

func TestAMongoClusterWithALoginSplitsAndMovesChunks(t *testing.T) {
	t.Parallel()
	m := NewMongo(t, MongoConfig{Shards: 2, Login: true})
	if err := askMongo(m.Router, bson.D{{Key: "listShards", Value: 1}}, &struct{}{}); err == nil {
		t.Error("the router answered without a login")
	}
	chunks := func() []MongoChunk {
		found, err := m.Chunks(t.Context(), `^kvmap\.things$`)
		require(t, err)
		return found
	}
	require(t, m.admin(bson.D{{Key: "shardCollection", Value: "kvmap.things"}, {Key: "key", Value: bson.M{"_id": "hashed"}}}))
	before := chunks()
	require(t, m.SplitChunk(before[0]))
	require(t, m.MoveChunk(chunks()[0]))
	after := chunks()
	if len(after) != len(before)+1 || after[0].Shard == before[0].Shard {
		t.Errorf("the chunks were %v, and are %v", before, after)
	}
}
