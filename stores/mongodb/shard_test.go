package mongodb_test

import (
	"errors"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/mongodb"
)

func TestOpenRefusesOneShard(t *testing.T) {
	cluster := servertest.SharedMongo(t, 2)
	whole, err := mongodb.New(t.Context(), cluster.Client, mongodb.Config{Namespace: "whole"})
	if err != nil {
		t.Fatal(err)
	}
	defer whole.Close()
	for _, shard := range cluster.Sets {
		for _, readOnly := range []bool{false, true} {
			url := "mongodb://" + shard.Members[0].Addr + "/?namespace=whole"
			part, err := mongodb.Open(t.Context(), url, stores.Options{ReadOnly: readOnly})
			if err == nil {
				_ = part.Close()
			}
			if !errors.Is(err, stores.ErrUnsupported) || !strings.Contains(err.Error(), "routers") {
				t.Errorf("%s, read-only %v: got %v, want a refusal that names the routers", shard.Name, readOnly, err)
			}
		}
	}
}

func TestOpenAcceptsWhatWasRestoredFromACluster(t *testing.T) {
	set := servertest.SharedMongo(t, 0)
	entries := set.Client.Database(servertest.MongoDatabase).Collection("kvmap.restored.entries")
	shardKey := mongo.IndexModel{Keys: bson.D{{Key: "_id", Value: "hashed"}}}
	if _, err := entries.Indexes().CreateOne(t.Context(), shardKey); err != nil {
		t.Fatal(err)
	}
	store, err := mongodb.New(t.Context(), set.Client, mongodb.Config{Namespace: "restored"})
	if err != nil {
		t.Fatal(err)
	}
	if err := store.Close(); err != nil {
		t.Fatal(err)
	}
}
