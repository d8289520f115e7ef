package redis_test

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/redis"
)

// The stages share a cluster, which takes seconds to form.
func TestClusterUnderChange(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine *servertest.Engine) {
		c := &changing{Cluster: servertest.NewCluster(t, engine, 3, 1)}
		c.store = servertest.Open(t, c.BaseURL()+"?durability=relaxed", stores.Options{})
		c.add(t, numbered(300))
		_ = t.Run("HalfMovedSlotIsReadWhole", c.halfMovedSlotIsReadWhole) &&
			t.Run("SlotsMoveBetweenPages", c.slotsMoveBetweenPages) &&
			t.Run("CallsRaceWithResharding", c.callsRaceWithResharding) &&
			t.Run("ScanPassesOverManyForeignKeys", c.scanPassesOverManyForeignKeys) &&
			t.Run("FailoverKeepsWhatReachedTheReplica", c.failoverKeepsWhatReachedTheReplica)
	})
}

type changing struct {
	*servertest.Cluster
	store stores.Store
	want  contents
}

func (c *changing) add(t *testing.T, keys contents) contents {
	c.want = append(c.want, fill(t, c.store, keys)...)
	return keys
}

func (c *changing) verify(t *testing.T) {
	t.Helper()
	must(t, c.want.fetched(t, c.store))
	must(t, c.want.scanned(t, c.store, 0, nil))
	if n, err := c.store.Count(t.Context(), stores.Range{Space: "a"}); n != len(c.want) || err != nil {
		t.Fatalf("counted %d with the error %v, want %d", n, err, len(c.want))
	}
}

// rewrite deletes a key and inserts it again, under checks that a repeat would fail.
func (c *changing) rewrite(t *testing.T, key string) error {
	write := func(kind stores.CheckKind, w stores.Write) error {
		return c.store.Commit(t.Context(), &stores.Batch{Checks: []stores.Check{{Kind: kind, Space: "a", Key: w.Key}}, Writes: []stores.Write{w}})
	}
	return errors.Join(write(stores.Present, remove(key)), write(stores.Absent, stores.Write{Space: "a", Key: []byte(key), Value: []byte(key)}))
}

func (c *changing) halfMovedSlotIsReadWhole(t *testing.T) {
	move := servertest.Move{Slot: 100, From: c.Primaries[0], To: c.Primaries[2]}
	keys := c.add(t, inSlot(move.Slot, 8))
	must(t, move.Begin())
	_, err := move.Keys(4)
	must(t, err)
	c.verify(t)
	must(t, c.want.scanned(t, c.store, 3, nil))
	for _, key := range keys {
		must(t, c.rewrite(t, key))
	}
	c.verify(t)
	must(t, move.Finish())
	c.verify(t)
}

// A slot that was scanned goes to a shard that was not, and the other way round.
func (c *changing) slotsMoveBetweenPages(t *testing.T) {
	moves := []servertest.Move{{Slot: 0, From: c.Primaries[0], To: c.Primaries[1]}, {Slot: 16_000, From: c.Primaries[2], To: c.Primaries[0]}}
	for _, move := range moves {
		c.add(t, inSlot(move.Slot, 8))
	}
	must(t, c.want.scanned(t, c.store, 50, sync.OnceFunc(func() {
		for _, move := range moves {
			must(t, move.Begin())
			must(t, move.Finish())
		}
	})))
}

func (c *changing) callsRaceWithResharding(t *testing.T) {
	var moves []servertest.Move
	var busy contents
	for slot := 6000; slot < 6010; slot++ {
		moves = append(moves, servertest.Move{Slot: slot, From: c.Primaries[1], To: c.Primaries[0]})
		busy = append(busy, c.add(t, inSlot(slot, 6))[0])
	}
	var resharding sync.WaitGroup
	defer resharding.Wait()
	steps := make(chan struct{}) // each move waits for a round of calls to begin
	resharding.Go(func() {
		for _, move := range moves {
			<-steps
			if err := keyByKey(move); err != nil {
				t.Error(err)
			}
		}
	})
	defer close(steps)
	for _, key := range busy {
		steps <- struct{}{}
		must(t, c.want.scanned(t, c.store, 0, nil))
		must(t, c.rewrite(t, key))
		c.verify(t)
	}
}

func keyByKey(move servertest.Move) error {
	err := move.Begin()
	for found := 1; found > 0 && err == nil; {
		found, err = move.Keys(1)
	}
	return errors.Join(err, move.Finish())
}

// A node with more keys than slots is listed slot by slot.
func (c *changing) scanPassesOverManyForeignKeys(t *testing.T) {
	// The tag's slot is 12182, in the middle of the third shard.
	_, err := c.Primaries[2].Do("EVAL", "for i = 1, 11000 do redis.call('SET', KEYS[1] .. i, '') end return 0", "1", "{foo}")
	must(t, err)
	c.verify(t)
	must(t, c.want.scanned(t, c.store, 7, nil))
	if spaces, err := c.store.Spaces(t.Context()); !slices.Equal(spaces, []string{"a"}) || err != nil {
		t.Errorf("got the spaces %q and %v, want a alone", spaces, err)
	}
}

func (c *changing) failoverKeepsWhatReachedTheReplica(t *testing.T) {
	primary := c.Primaries[2]
	replica := c.Replicas[2]
	keys := inSlot(servertest.Slots-1, 2)
	kept := c.add(t, keys[:1])[0]
	lost := keys[1]
	must(t, replica.Await(1, ":a:"+kept, "CLUSTER", "GETKEYSINSLOT", "16383", "100"))
	seen := tally{}
	r := stores.Range{Space: "a", Limit: len(c.want) - 5}
	must(t, seen.page(t, c.store, &r))

	on(t, replica, "CONFIG SET masterauth wrong")
	on(t, primary, "CLIENT KILL TYPE replica")
	must(t, commit(t, c.store, put("a", lost)))
	must(t, commit(t, c.store, remove(kept)))
	primary.Kill()

	if err := c.want.scanned(t, c.store, 0, nil); err == nil || !strings.Contains(err.Error(), "Redis") {
		t.Errorf("a scan with a shard down: got %v, want it to fail", err)
	}
	must(t, c.rewrite(t, inSlot(0, 1)[0])) // on another shard
	must(t, tryOpen(t, c.URL(), stores.Options{}))

	for _, node := range c.Nodes() {
		if node != primary {
			on(t, node, "CONFIG SET cluster-node-timeout 1500 cluster-replica-validity-factor 0")
		}
	}
	must(t, replica.Await(1, "role:master", "INFO", "replication"))
	for _, node := range c.Primaries[:2] { // so that a slow machine sees no second failover
		on(t, node, "CONFIG SET cluster-node-timeout 15000")
	}
	eventually(t, "every shard answers", func() bool { return c.want.fetched(t, c.store) == nil })
	c.verify(t)
	must(t, seen.page(t, c.store, &r))
	must(t, c.want.eachOnce(seen))
	must(t, c.rewrite(t, kept))
}

func TestFailoverDuringAMoveHidesNoKey(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine *servertest.Engine) {
		c := &changing{Cluster: servertest.NewCluster(t, engine, 2, 1)}
		c.store = servertest.Open(t, c.BaseURL()+"?durability=relaxed", stores.Options{})
		heir := c.Replicas[0]
		move := servertest.Move{Slot: 100, From: c.Primaries[0], To: c.Primaries[1]}
		elsewhere := c.add(t, inSlot(101, 1))
		keys := c.add(t, inSlot(move.Slot, 4))
		must(t, move.Begin())
		_, err := move.Keys(len(keys))
		must(t, err)
		c.verify(t)
		on(t, heir, "CLUSTER FAILOVER")
		for _, node := range []*servertest.Node{move.From, move.To} {
			must(t, node.Await(1, "slave "+heir.ID, "CLUSTER", "NODES"))
		}
		time.Sleep(redis.SurveyLifetime)

		if engine == servertest.Redis { // Valkey tells replicas of a move
			_, counting := c.store.Count(t.Context(), stores.Range{Space: "a"})
			for call, err := range map[string]error{
				"get": keys.fetched(t, c.store), "scan": c.want.scanned(t, c.store, 0, nil), "count": counting,
				"delete": commit(t, c.store, remove(keys[0])), "put": commit(t, c.store, put("a", keys[0])),
			} {
				if err == nil || !strings.Contains(err.Error(), "--cluster fix") {
					t.Errorf("%s: got %v, want an error that names the repair", call, err)
				}
			}
			must(t, c.rewrite(t, elsewhere[0]))
			out, err := exec.CommandContext(t.Context(), "redis-cli", "-a", servertest.Password, "--cluster", "fix", heir.Addr, "--cluster-yes").CombinedOutput()
			if err != nil {
				t.Fatalf("redis-cli: %v\n%s", err, out)
			}
		}
		eventually(t, "every shard answers", func() bool { return c.want.fetched(t, c.store) == nil })
		c.verify(t)
		must(t, c.rewrite(t, keys[0]))
	})
}

func TestOpenPassesOverANodeThatHangs(t *testing.T) {
	t.Parallel()
	c := servertest.NewCluster(t, servertest.Redis, 3, 0)
	_, err := c.Primaries[2].Do("CLIENT", "PAUSE", "60000")
	must(t, err)
	defer c.Primaries[2].Kill()
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Second) // less than the client's own timeouts
	defer cancel()
	store, err := stores.Open(ctx, c.BaseURL()+"?durability=relaxed", stores.Options{})
	must(t, err)
	must(t, store.Close())
}
