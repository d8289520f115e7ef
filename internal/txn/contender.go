package txn

import (
	"context"
	"time"

	"github.com/kvmap/kvmap/stores"
)

// waitLimits is how long others wait for a transaction's function, by how often it
// has timed out before. The function may itself be waiting for one of them, so the
// wait has to end. After it has passed the last limit, nobody waits for it.
var waitLimits = []time.Duration{250 * time.Millisecond, time.Second, 2 * time.Second}

// maxExtraTime bounds contender.extraTime.
const maxExtraTime = 30 * time.Second

// lossesBeforeWholeSpace is the number of conflicts after which a transaction may
// reserve all of the space that it loses in.
const lossesBeforeWholeSpace = 3

// contender is one transaction's side of the conflictQueue: what it reserves, when
// it waits, and for how long others wait for it. Only its own goroutine uses it.
type contender struct {
	queue *conflictQueue
	// reservation is nil while the transaction is not in the queue.
	reservation *reservation
	// losses counts the conflicts that it has lost, and lostOn is the key or the range
	// whose check failed in the latest.
	losses int
	lostOn keySet
	// committed is what it has written, once it has committed with a reservation.
	committed keySet

	runBegan time.Time
	// firstRunTime is how long the function took when nobody was waiting for it. That
	// is its own slowness, so others wait extraTime, twice as long, on top of waitLimits.
	firstRunTime, extraTime time.Duration
	// timer times out the present run, and timeouts counts how often that has happened.
	timer    *time.Timer
	timeouts int

	// lastReservedRun is the latest run that had a reservation, or nil.
	lastReservedRun *reservedRun
	// goroutine caches goroutineID.
	goroutine string
}

// outOfTurns reports whether the function has timed out too often to be waited for.
func (c *contender) outOfTurns() bool { return c.timeouts == len(waitLimits) }

// waitToRerun reserves what a run that lost had touched, and waits for its turn.
func (c *contender) waitToRerun(ctx context.Context, lost *conflict) error {
	c.losses++
	if c.losses == 1 {
		c.extraTime = min(2*c.firstRunTime, maxExtraTime)
	}
	if c.outOfTurns() {
		c.leaveQueue()
		return nil
	}
	c.lostOn = readsOf(lost.failed)
	reads := readsOf(lost.batch.Checks...)
	if c.needsWholeSpace(lost.failed) {
		reads[lost.failed.Space] = []span{{}}
	}
	blocker := c.reserve(reads, writesOf(lost.batch), toRerun)
	if blocker == nil || len(c.enclosingRuns()) > 0 { // a nested transaction never waits
		return nil
	}
	return c.queue.wait(ctx, c.reservation, blocker, toRerun)
}

// needsWholeSpace reports whether reserving only the keys of the last run would not
// help. The keys may differ from run to run, and a store may fail the check of a range
// because of a write elsewhere in its space.
func (c *contender) needsWholeSpace(failed stores.Check) bool {
	if c.losses < lossesBeforeWholeSpace || c.reservation == nil {
		return false
	}
	if !c.lostOn.overlaps(c.reservation.reads) {
		return true
	}
	return failed.Kind == stores.RangeUnchanged && c.losses > lossesBeforeWholeSpace
}

// waitToCommit waits until b writes nothing that a transaction ahead in the queue read.
// It returns a [*stores.CheckError] if one of those has meanwhile written what b checks.
func (c *contender) waitToCommit(ctx context.Context, b *stores.Batch) error {
	if c.queue.length.Load() == 0 {
		return nil
	}
	writes := writesOf(b)
	if !c.queue.overlapsReadsAhead(c.reservation, writes) {
		return nil
	}
	enclosing := c.enclosingRuns()
	for _, outer := range enclosing {
		if err := outer.checkNestedWrites(writes); err != nil {
			return err
		}
	}
	if len(enclosing) > 0 { // a nested transaction never waits
		return nil
	}
	blocker := c.reserve(readsOf(b.Checks...), writes, toCommit)
	if err := c.queue.wait(ctx, c.reservation, blocker, toCommit); err != nil {
		return err
	}
	return foreseeConflict(b, c.queue.overwrittenIn(c.reservation))
}

// foreseeConflict returns the error that the store would give b after some writes, or nil.
// That saves a request while others wait. It errs only if the run had seen those writes, or
// they changed nothing, and then costs a rerun.
func foreseeConflict(b *stores.Batch, written keySet) error {
	if written == nil {
		return nil
	}
	for i, check := range b.Checks {
		read, ok := readOf(check)
		if ok && spansOverlap([]span{read}, written[check.Space]) {
			return &stores.CheckError{Index: i}
		}
	}
	return nil
}

// noteCommit is called once the store has taken b.
func (c *contender) noteCommit(b *stores.Batch) {
	if c.reservation != nil {
		c.committed = writesOf(b)
	}
}

// reserve adds keys to the transaction's reservation, and joins the queue if it has
// none. It returns the first channel to wait for, or nil.
func (c *contender) reserve(reads, writes keySet, reason waitReason) (blocker <-chan struct{}) {
	if c.reservation != nil {
		reads = reads.union(c.reservation.reads)
		writes = writes.union(c.reservation.writes)
	}
	c.reservation, blocker = c.queue.reserve(c.reservation, reads, writes, reason)
	return blocker
}

func (c *contender) leaveQueue() {
	c.endRun()
	if c.reservation != nil {
		c.queue.remove(c.reservation, c.committed)
		c.reservation = nil
	}
}

// beginRun is called just before the transaction's function. If others may be
// waiting for that, it starts the timer that limits their wait.
func (c *contender) beginRun(tx *Tx) {
	c.runBegan = time.Now()
	if c.reservation == nil {
		return
	}
	run := &reservedRun{goroutine: c.ownGoroutine(), tx: tx, lostOn: c.lostOn}
	if previous := c.lastReservedRun; previous != nil {
		run.invalidatedBefore = previous.invalidatedBefore || previous.invalidated
	}
	c.lastReservedRun = run
	c.queue.setRunning(c.reservation, run)

	// The timer's function must not capture c, or every transaction would be on the heap.
	queue := c.queue
	r := c.reservation
	released := r.released
	limit := c.extraTime + waitLimits[min(c.timeouts, len(waitLimits)-1)]
	c.timer = time.AfterFunc(limit, func() { queue.timeOut(r, released) })
}

// endRun stops the timer when the function has ended. The commit that follows runs
// none of the application's code, so others can wait for it without a limit.
func (c *contender) endRun() {
	if c.reservation == nil && c.firstRunTime == 0 {
		c.firstRunTime = time.Since(c.runBegan)
	}
	if c.timer == nil {
		return
	}
	if stopped := c.timer.Stop(); !stopped {
		c.timeouts = min(c.timeouts+1, len(waitLimits))
	}
	c.timer = nil
	c.queue.setRunning(c.reservation, nil)
}
