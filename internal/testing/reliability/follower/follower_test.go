package follower

import (
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/servertest"
)

// rounds is how many times a trial goes through its faults.
func rounds() int {
	if *long {
		return 20
	}
	return 1
}

func TestAReplicaConvergesWhenTheOneProcessIsKilled(t *testing.T) {
	t.Parallel()
	for _, scheme := range []string{"bolt", "pebble"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			tr := newTrial(t, scheme+":"+filepath.Join(t.TempDir(), "store"))
			first := tr.newReplica()
			process := tr.start(job{Writers: 4, Replicas: []string{first}})
			for range rounds() {
				tr.awaitProgress()
				tr.restart(process)
				tr.awaitProgress()
				process.job.Replicas = []string{first, tr.newReplica()}
				tr.restart(process)
				tr.awaitTotal(listed, int64(len(tr.replicas)))
			}
			tr.awaitProgress()
			tr.finish()
		})
	}
}

func TestAReplicaConvergesWhenProcessesAreKilled(t *testing.T) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		runShared(newTrial(t, "sqlite:"+filepath.Join(t.TempDir(), "store")), func(int) {})
	})
	servers := map[string]*servertest.Engine{"postgres": servertest.Postgres, "redis": servertest.Redis, "etcd": servertest.Etcd, "mongodb": servertest.MongoDB}
	for name, engine := range servers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := servertest.New(t, engine)
			proxy := servertest.NewProxy(t, server)
			tr := newTrial(t, proxy.URL())
			runShared(tr, func(round int) {
				if engine != servertest.MongoDB { // whose driver asks again, so the outcome is known
					loseAnAnswer(tr, proxy)
				}
				proxy.Cut()
				tr.awaitProgress()
				if round%2 == 0 {
					server.Kill()
				}
				must(t, server.Restart())
			})
		})
	}
}

// runShared has three processes write. One follower keeps its replica through every kill. Another
// begins a new one in each round, and so lists beside the writers.
func runShared(tr *trial, disturbServer func(round int)) {
	writers := []*child{tr.start(job{Writers: 1})}
	tr.await(committed, 1) // the entities are registered
	writers = append(writers, tr.start(job{Writers: 1}), tr.start(job{Writers: 1}))
	lasting := tr.start(job{Replicas: []string{tr.newReplica()}})
	recent := tr.start(job{Replicas: []string{tr.newReplica()}})
	for round := range rounds() {
		tr.awaitTotal(listed, int64(len(tr.replicas)))
		tr.awaitProgress()
		tr.restart(writers[round%len(writers)])
		tr.awaitProgress()
		tr.restart(lasting)
		tr.awaitProgress()
		disturbServer(round)
		tr.awaitProgress()
		recent.job.Replicas = []string{tr.newReplica()}
		tr.restart(recent)
	}
	tr.awaitTotal(listed, int64(len(tr.replicas)))
	tr.awaitProgress()
	tr.finish()
}

// loseAnAnswer breaks connections after the server has got a write, until a writer has met an unknown outcome.
func loseAnAnswer(tr *trial, proxy *servertest.Proxy) {
	before := tr.counts[realUnknown].Load()
	for range 20 {
		var dropped atomic.Bool
		cancel := proxy.Drop(servertest.Drop{Marker: []byte(noteMarker), Answered: true, Then: func() { dropped.Store(true) }})
		tr.awaitThat(dropped.Load)
		cancel()
		tr.awaitProgress()
		if tr.counts[realUnknown].Load() > before {
			return
		}
	}
	tr.t.Fatal("no lost answer gave an unknown outcome")
}
