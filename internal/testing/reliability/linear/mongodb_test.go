package linear

import (
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
)

// mongoRound is a history and a bank that share a namespace, and meet faults together.
type mongoRound struct {
	t       *testing.T
	cluster *servertest.Mongo
	url     string
	history *history
	bank    *bank
}

func TestMongoDBStaysLinearizableThroughFailoversAndChunkMoves(t *testing.T) {
	t.Parallel()
	cluster := servertest.NewMongo(t, servertest.MongoConfig{Shards: 2, Members: byForm(1, 3)})
	var calls, transfers tally
	for n := range byForm(1, 10) {
		r := &mongoRound{t: t, cluster: cluster, url: cluster.URL()}
		r.history, _ = newHistory(t, n, r.open)
		r.history.mayFail = true
		r.history.callTime = time.Duration(byForm(30, 3)) * time.Second // in the long form, some calls give up during an election
		r.history.extraCalls = slices.Repeat([]*call{set}, 10)          // so that commits are under way at a kill
		r.bank = newBank(t, r.open)
		r.history.record(func() { r.bank.work(r.disturb) })
		calls.check(r.history)
		must(t, r.bank.audit(&transfers))
	}
	t.Log(&calls)
	t.Logf("transfers, in %v", &transfers)
}

func (r *mongoRound) open() stores.Store { return servertest.Open(r.t, r.url, stores.Options{}) }

// disturb causes each fault in turn, with progress before and after.
func (r *mongoRound) disturb() {
	r.awaitProgress()
	r.moveChunks()
	for _, shard := range r.cluster.Sets {
		r.killPrimary(shard)
	}
	r.cluster.Router.Kill()
	must(r.t, r.cluster.Router.Restart())
	r.awaitProgress()
}

// killPrimary kills and restarts a shard's primary. If there are other members, one of them takes over in between.
func (r *mongoRound) killPrimary(shard *servertest.MongoSet) {
	primary, err := shard.KillPrimary()
	must(r.t, err)
	if len(shard.Members) > 1 {
		_, err = shard.Primary()
		must(r.t, err)
		r.awaitProgress()
		must(r.t, primary.Restart())
		return
	}
	must(r.t, primary.Restart())
	r.awaitProgress()
}

func (r *mongoRound) awaitProgress() {
	r.history.awaitAnswers(historyLength / 8)
	r.bank.awaitTransfers(10)
}

// moveChunks splits the first chunk of each of the store's collections, and moves its lower half to the other shard.
func (r *mongoRound) moveChunks() {
	for _, chunk := range r.firstChunks() {
		must(r.t, r.cluster.SplitChunk(chunk))
	}
	for _, chunk := range r.firstChunks() {
		must(r.t, r.cluster.MoveChunk(chunk))
	}
	r.awaitProgress()
}

func (r *mongoRound) firstChunks() []servertest.MongoChunk {
	parsed, err := url.Parse(r.url)
	must(r.t, err)
	chunks, err := r.cluster.Chunks(r.t.Context(), parsed.Query().Get("namespace")+`(\D|$)`)
	must(r.t, err)
	if len(chunks) == 0 {
		r.t.Fatal("the store has no sharded collection")
	}
	return slices.CompactFunc(chunks, func(a, b servertest.MongoChunk) bool { return a.Collection == b.Collection })
}
