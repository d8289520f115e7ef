package faults

import (
	"flag"
	"path/filepath"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/servertest"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

var (
	long = flag.Bool("long", false, "strike every call, in every setting")
	seed = flag.Uint64("seed", 1, "the seed of the blows that are picked at random")
)

// setting is a kind of store, and a way to open it.
type setting struct {
	name string
	open func(t *testing.T) stores.Store
	// maxOps lowers the store's limit on a commit.
	maxOps  int
	options []mapper.Option
	sharded bool
	// quick and long say how much of the sweep each form does.
	quick, long effort
}

// effort has the shares of the trials that are run, from 0 to 1.
type effort struct {
	// plain is for a call that fails before or after it takes effect, and other
	// for the rest of its mishaps.
	plain, other float64
	// second is the chance that a trial is run again with one more blow, which
	// falls on what follows the first: the clean-up, or the next attempt.
	second float64
}

func (s *setting) effort() effort {
	if *long {
		return s.long
	}
	return s.quick
}

// raceShare is how much of the quick form is run: less under the race detector.
var raceShare = 1.0

// thinning keeps the quick form to a sample of an operation with many calls.
func thinning(calls int) float64 {
	const few = 12
	if *long {
		return 1
	}
	return raceShare * min(1, few/float64(calls))
}

func ownedMock(*testing.T) stores.Store   { return mock.NewStore() }
func sharedMock(*testing.T) stores.Store  { return mock.NewStore().Shared() }
func shardedMock(*testing.T) stores.Store { return mock.NewShardedStore() }

func onDisk(scheme string) func(*testing.T) stores.Store {
	return func(t *testing.T) stores.Store {
		return servertest.Open(t, scheme+":"+filepath.Join(t.TempDir(), "store"), stores.Options{})
	}
}

var (
	sample = effort{plain: 0.05, other: 0.02, second: 0.2}
	most   = effort{plain: 1, other: 0.25, second: 0.25}
	// The age limit outlasts a trial, so that it hides nothing stale.
	cached = []mapper.Option{mapper.Cache(1<<20, 24*time.Hour)}
)

var settings = []*setting{
	{name: "owned", open: ownedMock, quick: effort{plain: 1, other: 0.02}, long: effort{plain: 1, other: 1, second: 0.5}},
	{name: "cached", open: ownedMock, options: cached, quick: sample, long: most},
	{name: "shared, with etcd's small commits", open: sharedMock, maxOps: 128, quick: sample, long: most},
	{name: "sharded", open: shardedMock, sharded: true, quick: sample, long: most},
	{name: "sharded and cached", open: shardedMock, sharded: true, options: cached, long: most},
	{name: "bolt", open: onDisk("bolt"), long: effort{plain: 1}},
	{name: "pebble", open: onDisk("pebble"), long: effort{plain: 1}},
}
