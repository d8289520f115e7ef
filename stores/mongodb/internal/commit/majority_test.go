package commit_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/mongodb"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
)

// stallMajority keeps further writes from reaching a majority, as secondaries that lag do.
func (f *fixture) stallMajority() (resume func()) {
	set := func(mode string) {
		for _, set := range f.server.Sets {
			client, err := mongo.Connect(options.Client().SetHosts([]string{set.Members[0].Addr}).SetDirect(true))
			f.a.must(err)
			command := bson.D{{Key: "configureFailPoint", Value: "disableSnapshotting"}, {Key: "mode", Value: mode}}
			f.a.must(client.Database("admin").RunCommand(context.Background(), command).Err())
			f.a.must(client.Disconnect(context.Background()))
		}
	}
	set("alwaysOn")
	return sync.OnceFunc(func() {
		set("off")
		// The majority's snapshot moves again with the next write.
		f.a.must(f.a.commit(batch(put(space, "resumed"))))
	})
}

// A commit across shards can show on one shard while a majority of another has yet to get it.
func TestChecksSeeWhatAShardHasApplied(t *testing.T) {
	f := newFixture(t, 2)
	f.a.must(f.a.commit(&stores.Batch{Writes: []stores.Write{put(space, "x"), put(space, "y")}}))
	keys := []stores.Key{{Space: space, Bytes: []byte("x")}, {Space: space, Bytes: []byte("y")}}
	checks := make([]stores.Check, len(keys))
	f.a.must(f.a.Get(t.Context(), keys, func(i int, e stores.Entry) error {
		checks[i] = stores.Check{Kind: stores.Unchanged, Space: space, Key: keys[i].Bytes, Stamp: e.Stamp}
		return nil
	}))

	defer f.stallMajority()()
	entries := f.server.Client.Database(servertest.MongoDatabase).
		Collection("kvmap."+f.namespace+".entries", options.Collection().SetWriteConcern(writeconcern.W1()))
	revise := bson.D{{Key: "$set", Value: bson.D{{Key: layout.FieldRevision, Value: int64(1)}}}}
	_, err := entries.UpdateByID(t.Context(), layout.ID(space, []byte("y")), revise)
	f.a.must(err)
	f.a.wantFailed(1, f.a.commit(&stores.Batch{Checks: checks}))
}

func TestCommitsTimeOutWithoutAMajority(t *testing.T) {
	f := newFixture(t, 0)
	const timeout = 2 * time.Second
	open := func() *handle {
		config := mongodb.Config{Database: servertest.MongoDatabase, Namespace: f.namespace, Timeout: timeout}
		store, err := mongodb.New(t.Context(), f.server.Client, config)
		f.a.must(err)
		t.Cleanup(func() { _ = store.Close() })
		return &handle{Store: store, t: t, ctx: t.Context()}
	}
	withSlot, withoutSlot := open(), open()
	f.a.must(withSlot.commit(batch(put(space, "first"))))

	defer f.stallMajority()()
	sent := withSlot.start(batch(put(space, "sent")))
	unsent := withoutSlot.start(batch(put(space, "unsent")))
	began := time.Now()
	hurried, cancel := context.WithTimeout(t.Context(), timeout/2)
	defer cancel()
	if err := f.b.Commit(hurried, batch(put(space, "hurried"))); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a commit with an earlier deadline: got %v, want DeadlineExceeded", err)
	}
	if err := <-sent; !errors.Is(err, stores.ErrUnknownOutcome) || time.Since(began) > patience/2 {
		t.Errorf("a commit that was sent: got %v, want ErrUnknownOutcome at the store's timeout", err)
	}
	if err := <-unsent; !errors.Is(err, stores.ErrUnavailable) || errors.Is(err, stores.ErrUnknownOutcome) {
		t.Errorf("a commit that got no slot: got %v, want ErrUnavailable", err)
	}
}
