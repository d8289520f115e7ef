package linear

import (
	"slices"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
)

// In each history the leader is killed under load, the other two carry on, and
// the dead one rejoins them.
func TestEtcdStaysLinearizableWhileItsLeaderIsKilled(t *testing.T) {
	t.Parallel()
	cluster := servertest.NewEtcdCluster(t, 3)
	var sum tally
	for n := range byForm(1, 30) {
		url := cluster.URL()
		h, _ := newHistory(t, n, func() stores.Store { return servertest.Open(t, url, stores.Options{}) })
		// etcd takes six seconds to give up on a write that went to a dead leader.
		h.mayFail = true
		h.callTime = time.Second
		h.extraCalls = slices.Repeat([]*call{set}, 20) // so that commits are under way at the kill
		h.record(func() {
			h.awaitAnswers(historyLength / 4)
			leader, err := cluster.Leader()
			must(t, err)
			leader.Kill()
			h.awaitAnswers(historyLength / 4)
			must(t, leader.Restart())
			h.awaitAnswers(historyLength / 4)
		})
		sum.check(h)
	}
	t.Log(&sum)
	if *long && sum.unknown == 0 {
		t.Error("no kill met a commit, so no unknown outcome was checked")
	}
}
