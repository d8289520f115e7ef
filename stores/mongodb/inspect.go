package mongodb

import (
	"context"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/mongodb/internal/failure"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
)

// minWireVersion is that of MongoDB 8.0, which has the command bulkWrite.
const minWireVersion = 25

// hello is what a server says of itself.
type hello struct {
	Message        string   `bson:"msg"`
	SetName        string   `bson:"setName"`
	Uninitiated    bool     `bson:"isreplicaset"`
	Primary        bool     `bson:"isWritablePrimary"`
	Hosts          []string `bson:"hosts"`
	MaxWireVersion int      `bson:"maxWireVersion"`
}

func (h *hello) router() bool { return h.Message == "isdbgrid" }

// inspect refuses a deployment that cannot keep the store's promises, and sets ns.Sharded.
func inspect(ctx context.Context, ns *layout.Namespace, config Config) error {
	var server hello
	err := failure.Within(ctx, ns.Timeout, func(ctx context.Context) error {
		reply, err := ns.Clock.Hello(ctx)
		if err != nil {
			return err
		}
		return bson.Unmarshal(reply, &server)
	})
	if err != nil {
		return err
	}
	if err := server.refusal(config); err != nil {
		return err
	}
	ns.Sharded = server.router()
	if ns.Sharded || config.ReadOnly || config.Relaxed {
		return nil
	}
	return inspectJournal(ctx, ns)
}

func (h *hello) refusal(config Config) error {
	switch {
	case h.MaxWireVersion < minWireVersion:
		return unsupported("the server is older than MongoDB 8.0: upgrade it")
	case h.router():
		return nil
	case h.Uninitiated:
		return unsupported("the server's replica set has no configuration yet: run rs.initiate()")
	case h.SetName == "":
		return unsupported("the server is standalone, and so has no transactions: " +
			"start it with --replSet rs0 and run rs.initiate(), which makes a replica set of one member")
	case !h.Primary || config.direct && len(h.Hosts) > 1:
		return unsupported("a direct connection to one member of a replica set can read from a secondary: "+
			"remove directConnection, and add replicaSet=%s", h.SetName)
	}
	return nil
}

// inspectJournal refuses a replica set whose majority acknowledges a write that is only in memory.
// A set with a voting member on the in-memory engine has to be one.
func inspectJournal(ctx context.Context, ns *layout.Namespace) error {
	var reply bson.Raw
	err := failure.Within(ctx, ns.Timeout, func(ctx context.Context) (err error) {
		reply, err = ns.Client.Database("admin").RunCommand(ctx, bson.D{{Key: "replSetGetConfig", Value: 1}}).Raw()
		return err
	})
	if failure.HasCode(err, failure.Unauthorized) {
		return unsupported("cannot tell whether commits are durable: log in as a user with the action replSetGetConfig, "+
			"which the role clusterMonitor has, or add durability=relaxed: %w", err)
	}
	if err != nil {
		return fmt.Errorf("reading the replica set's configuration: %w", err)
	}
	if journaled, ok := reply.Lookup("config", "writeConcernMajorityJournalDefault").BooleanOK(); ok && !journaled {
		return unsupported("the replica set can lose a commit in a crash: set writeConcernMajorityJournalDefault to true, " +
			"with no voting member on the in-memory engine, or add durability=relaxed")
	}
	return nil
}

// refuseShard is for a replica set whose collections have the index of a shard key. Unless they
// were restored from a cluster, it is one shard, and has only part of the store.
func refuseShard(ctx context.Context, ns *layout.Namespace) error {
	reply, err := ns.Client.Database("admin").RunCommand(ctx, bson.D{{Key: "shardingState", Value: 1}}).Raw()
	switch {
	case failure.HasCode(err, failure.Unauthorized):
		return unsupported("the replica set seems to be one shard of a cluster: name the cluster's routers instead, " +
			"or if it is no shard, drop the index _id_hashed of each of kvmap's collections")
	case failure.HasCode(err, failure.CommandNotFound):
		return nil
	case err != nil:
		return err
	}
	if shard, _ := reply.Lookup("enabled").BooleanOK(); shard {
		return unsupported("the replica set is one shard of a cluster, and has only part of the store: name the cluster's routers instead")
	}
	return nil
}

// inspectShards begins a transaction on every shard. A router does not show their configurations,
// but a shard whose majority does not wait for the journal refuses transactions.
func inspectShards(ctx context.Context, ns *layout.Namespace) error {
	err := syncShards(ctx, ns)
	if failure.HasCode(err, failure.NotSupportedInTransaction) {
		return unsupported("a shard takes no transactions: set writeConcernMajorityJournalDefault to true on each, "+
			"with no voting member on the in-memory engine: %w", err)
	}
	return err
}

func unsupported(format string, args ...any) error {
	return stores.Errorf(stores.ErrUnsupported, format, args...)
}
