package crash

import (
	"math/rand/v2"
	"sync/atomic"
)

// Point is the step at which a run is to be interrupted. It counts steps and not time,
// so that it falls within the work on a machine of any speed.
type Point struct {
	// From is Working if only steps of the work count, or Opening if all do.
	From Kind
	left atomic.Int64 // steps to go
}

// PickPoint usually picks one of the first workSteps steps of the work. Now and then,
// and more often on a new store, it picks one of the first runSteps of the whole run.
func PickPoint(random *rand.Rand, log *Log, runSteps, workSteps int64) *Point {
	a := &Point{From: Working}
	steps := workSteps
	if random.IntN(12) == 0 || (log.IsNew() && random.IntN(4) == 0) {
		a.From = Opening
		steps = runSteps
	}
	a.left.Store(1 + random.Int64N(steps))
	return a
}

// Reached counts a step, and reports whether it is the one to interrupt.
func (a *Point) Reached(log *Log) bool {
	return (a.From == Opening || log.Stage() == Working) && a.left.Add(-1) == 0
}

// SurvivingPercent picks the percentage of unsynced blocks that outlast a power cut.
func SurvivingPercent(random *rand.Rand) int { return []int{0, 0, 50, 90}[random.IntN(4)] }
