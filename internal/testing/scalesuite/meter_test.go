package scalesuite

import (
	"context"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/kvmap/kvmap/internal/testing/servertest"
)

// dataCommands are those that count as requests. Heartbeats and the meter's own commands do not.
var dataCommands = []string{
	"find", "getMore", "killCursors", "aggregate", "count", "distinct", "insert", "update", "delete",
	"findAndModify", "bulkWrite", "commitTransaction", "abortTransaction",
}

// cost is what the servers did for some work.
type cost struct {
	// requests is the commands that the router received.
	requests int
	// shards is how many shards read or wrote one of the application's collections.
	shards int
	// writeConflicts is the transactions that the router saw end in a WriteConflict.
	writeConflicts int
}

// meter reads the statistics of a cluster that has no other client.
type meter struct {
	t      *testing.T
	router *mongo.Database
	shards []*mongo.Database
}

// newMeter stops the TTL monitors, whose passes would count as work on every shard.
func newMeter(t *testing.T, cluster *servertest.Mongo) *meter {
	m := &meter{t: t, router: cluster.Client.Database("admin")}
	for _, set := range cluster.Sets {
		shard := connect(t, set.Members[0].Addr)
		must(t, shard.RunCommand(t.Context(), bson.D{{Key: "setParameter", Value: 1}, {Key: "ttlMonitorEnabled", Value: false}}).Err())
		m.shards = append(m.shards, shard)
	}
	return m
}

func connect(t *testing.T, addr string) *mongo.Database {
	client, err := mongo.Connect(options.Client().SetHosts([]string{addr}).SetDirect(true))
	must(t, err)
	t.Cleanup(func() { must(t, client.Disconnect(context.WithoutCancel(t.Context()))) })
	return client.Database("admin")
}

func (m *meter) ask(server *mongo.Database, command string) bson.Raw {
	reply, err := server.RunCommand(m.t.Context(), bson.M{command: 1}).Raw()
	must(m.t, err)
	return reply
}

// number returns 0 for a counter that the server leaves out until it has risen.
func number(document bson.Raw, path ...string) int {
	n, _ := document.Lookup(path...).AsInt64OK()
	return int(n)
}

// routerTotals returns the requests and conflicts since the router started.
func (m *meter) routerTotals() (total cost) {
	status := m.ask(m.router, "serverStatus")
	for _, name := range dataCommands {
		total.requests += number(status, "metrics", "commands", name, "total")
	}
	total.writeConflicts = number(status, "transactions", "abortCause", "WriteConflict")
	return total
}

// shardTotals returns each shard's operations on collections that are not MongoDB's own.
func (m *meter) shardTotals() []int {
	totals := make([]int, len(m.shards))
	for i, shard := range m.shards {
		collections, err := m.ask(shard, "top").Lookup("totals").Document().Elements()
		must(m.t, err)
		for _, c := range collections {
			database, _, _ := strings.Cut(c.Key(), ".")
			usage, ok := c.Value().DocumentOK()
			if ok && database != "admin" && database != "config" && database != "local" {
				totals[i] += number(usage, "total", "count")
			}
		}
	}
	return totals
}

// measure returns the cost of work.
func (m *meter) measure(work func() error) cost {
	m.t.Helper()
	router := m.routerTotals()
	shards := m.shardTotals()
	must(m.t, work())
	after := m.routerTotals()
	spent := cost{requests: after.requests - router.requests, writeConflicts: after.writeConflicts - router.writeConflicts}
	for i, total := range m.shardTotals() {
		if total > shards[i] {
			spent.shards++
		}
	}
	return spent
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
