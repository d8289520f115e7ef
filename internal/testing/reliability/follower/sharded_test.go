package follower

import (
	"os"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/servertest"
)

// Each round kills the router or a shard.
func TestAReplicaConvergesOnAShardedMongoDB(t *testing.T) {
	if !strings.Contains(os.Getenv("KVMAP_STORES"), "mongos") {
		t.Skip("runs only if KVMAP_STORES names mongos")
	}
	t.Parallel()
	cluster := servertest.NewMongo(t, servertest.MongoConfig{Shards: 2})
	tr := newTrial(t, cluster.URL())
	servers := []*servertest.Server{cluster.Sets[0].Members[0], cluster.Router, cluster.Sets[1].Members[0]}
	runShared(tr, func(round int) {
		tr.awaitProgress()
		server := servers[round%len(servers)]
		server.Kill()
		must(t, server.Restart())
	})
}
