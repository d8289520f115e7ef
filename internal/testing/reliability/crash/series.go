package crash

import (
	"runtime"
	"testing"
	"testing/synctest"
)

// maxRoundsPerStore is how often a store is interrupted before a new one takes its place.
const maxRoundsPerStore = 20

// Outcome is how a round went.
type Outcome struct {
	// Log has the events up to when the run stopped.
	Log *Log
	// InterruptedAt is the stage at which the run was interrupted, if it was.
	InterruptedAt Kind
	// Midway is as from [Activity.Check].
	Midway bool
}

// Series interrupts stores until n rounds have hit the work itself, and logs where
// all of them landed. A store goes from round to round until its work is done. A
// round that is given a new log starts a new store.
//
// The rounds run in a synctest bubble, of which a process can have one at a time.
func Series(t *testing.T, n int, round func(t *testing.T, log *Log) Outcome) {
	// Pebble keeps channels in pools, and those of an earlier bubble must go.
	runtime.GC()
	runtime.GC()
	synctest.Test(t, func(t *testing.T) { series(t, n, round) })
}

func series(t *testing.T, n int, round func(*testing.T, *Log) Outcome) {
	hits := map[Kind]int{}
	log := new(Log)
	storeRounds := 0
	creating := 0
	midway := 0
	for rounds := 0; hits[Working] < n; rounds++ {
		if rounds > 100*n {
			t.Fatalf("only %d of %d rounds hit the work", hits[Working], rounds)
		}
		o := round(t, log)
		log = o.Log
		storeRounds++
		if o.InterruptedAt == Opening && storeRounds == 1 {
			creating++
		} else {
			hits[o.InterruptedAt]++
		}
		if o.InterruptedAt == Working && o.Midway {
			midway++
		}
		if storeRounds == maxRoundsPerStore || log.Stage() == Closing {
			log = new(Log)
			storeRounds = 0
		}
	}
	t.Logf("working %d (left half done %d), creating %d, reopening %d, preparing %d, closing %d",
		hits[Working], midway, creating, hits[Opening], hits[Preparing], hits[Closing])
}
