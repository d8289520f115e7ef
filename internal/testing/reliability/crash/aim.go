package crash

import (
	"math/rand/v2"
	"sync/atomic"
)

// Aim is the step of a run at which something is to happen. It counts steps and
// not time, so it lands in the work at any speed.
type Aim struct {
	// From is Working if only steps of the work count, or Opening if all do.
	From Kind
	left atomic.Int64
}

// TakeAim picks one of the first steps of the work, or now and then, of the whole run.
func TakeAim(random *rand.Rand, log *Log, ofRun, ofWork int64) *Aim {
	a := &Aim{From: Working}
	steps := ofWork
	if random.IntN(12) == 0 || log.IsNew() && random.IntN(4) == 0 {
		a.From = Opening
		steps = ofRun
	}
	a.left.Store(1 + random.Int64N(steps))
	return a
}

// Comes counts a step, and reports whether it is the one.
func (a *Aim) Comes(log *Log) bool {
	return (a.From == Opening || log.Stage() == Working) && a.left.Add(-1) == 0
}

// Survival picks the percentage of unsynced blocks that outlast a power cut.
func Survival(random *rand.Rand) int { return []int{0, 0, 50, 90}[random.IntN(4)] }
