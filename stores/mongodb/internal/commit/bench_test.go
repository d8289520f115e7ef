package commit_test

import (
	"context"
	"fmt"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores/mongodb"
)

// BenchmarkInsert compares the commit of a record and three index entries with a bare
// transaction that inserts as many documents.
func BenchmarkInsert(b *testing.B) {
	const entries = 4
	for _, shards := range []int{0, 2} {
		server := servertest.SharedMongo(b, shards)
		store, err := mongodb.New(b.Context(), server.Client, mongodb.Config{Database: servertest.MongoDatabase, Namespace: "bench"})
		if err != nil {
			b.Fatal(err)
		}
		b.Cleanup(func() { _ = store.Close() })
		if err := store.Commit(b.Context(), batch(put(markers, "marker"))); err != nil {
			b.Fatal(err)
		}
		b.Run(fmt.Sprint(shards, "Shards/Commit"), func(b *testing.B) {
			for b.Loop() {
				key := bson.NewObjectID().Hex()
				insert := batch(put(space, key), absent(space, key), present(markers, "marker"), absent(markers, "turn"))
				for i := 1; i < entries; i++ {
					insert.Writes = append(insert.Writes, put(fmt.Sprint("index", i), key))
				}
				if err := store.Commit(b.Context(), insert); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(fmt.Sprint(shards, "Shards/Bare"), func(b *testing.B) {
			collection := server.Client.Database(servertest.MongoDatabase).Collection("kvmap.bench.entries")
			session, err := server.Client.StartSession()
			if err != nil {
				b.Fatal(err)
			}
			defer session.EndSession(b.Context())
			for b.Loop() {
				documents := make([]bson.M, entries)
				for i := range documents {
					documents[i] = bson.M{"_id": "bare " + bson.NewObjectID().Hex(), "v": []byte("value"), "r": int64(i)}
				}
				insert := func(ctx context.Context) (any, error) { return collection.InsertMany(ctx, documents) }
				if _, err := session.WithTransaction(b.Context(), insert); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
