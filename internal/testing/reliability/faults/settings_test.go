package faults

import (
	"flag"
	"path/filepath"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

var (
	long = flag.Bool("long", false, "inject every kind of fault into every call, and use more settings")
	seed = flag.Uint64("seed", 1, "the seed of the faults that are picked at random")
)

// setting is a kind of store, and a way to open it.
type setting struct {
	name string
	open func(t *testing.T) stores.Store
	// maxOps lowers the store's limit on a commit.
	maxOps  int
	options []mapper.Option
	sharded bool
	// snapshots lets a View, a copy and a backup read one. Without it they read as on Redis.
	snapshots bool
	// quick and long say how much of the sweep each form does.
	quick, long effort
}

// effort has the shares of the trials that are run, from 0 to 1.
type effort struct {
	// plain is for a call that fails before or after it takes effect, and other
	// for the other kinds of fault.
	plain, other float64
	// second is the chance that a trial is run again with one more fault, which
	// is in what follows the first: the clean-up, or the next attempt.
	second float64
	// calls, if set, thins out an operation that makes more than so many.
	calls int
}

func (s *setting) effort() effort {
	if *long {
		return s.long
	}
	return s.quick
}

// raceShare is how much of the quick form is run: less under the race detector.
var raceShare = 1.0

// shortShare is how much of it is run under -short.
const shortShare = 0.3

// share returns how many of the trials of a kind of fault are run, in an operation
// with the given number of calls.
func (e effort) share(m faultKind, calls int) float64 {
	share := e.other
	if m == failsBefore || m == failsAfter {
		share = e.plain
	}
	if e.calls > 0 {
		share *= min(1, float64(e.calls)/float64(calls))
	}
	if !*long {
		share *= raceShare
	}
	if testing.Short() {
		share *= shortShare
	}
	return share
}

func ownedMock(*testing.T) stores.Store   { return mock.NewStore() }
func sharedMock(*testing.T) stores.Store  { return mock.NewStore().Shared() }
func shardedMock(*testing.T) stores.Store { return mock.NewShardedStore() }

// Pebble cannot join in, since it pools channels, which synctest keeps to one bubble.
func boltFile(t *testing.T) stores.Store {
	return servertest.Open(t, "bolt:"+filepath.Join(t.TempDir(), "store"), stores.Options{})
}

var (
	sample = effort{plain: 0.05, other: 0.02, second: 0.2, calls: 12}
	most   = effort{plain: 1, other: 0.25, second: 0.25, calls: 30}
	// The age limit outlasts a trial, so that it hides nothing stale.
	cached = []mapper.Option{mapper.Cache(1<<20, 24*time.Hour)}
)

var settings = []*setting{
	{name: "owned", open: ownedMock, quick: effort{plain: 1, other: 0.02, calls: 12}, long: effort{plain: 1, other: 1, second: 0.25}},
	{name: "with snapshots", open: ownedMock, snapshots: true, quick: sample, long: most},
	{name: "cached", open: ownedMock, options: cached, quick: sample, long: most},
	{name: "shared, with etcd's small commits", open: sharedMock, maxOps: 128, quick: sample, long: most},
	{name: "sharded", open: shardedMock, sharded: true, quick: sample, long: most},
	{name: "sharded and cached", open: shardedMock, sharded: true, options: cached, long: most},
	{name: "bolt", open: boltFile, snapshots: true, long: effort{plain: 1, calls: 12}},
}
