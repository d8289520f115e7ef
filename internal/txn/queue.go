package txn

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kvmap/kvmap/stores"
)

// patience is how long others wait for a transaction's function, by how often
// it has outlasted that before. The function may itself be waiting for one of
// them, so the wait must end. After the last, nobody waits for it.
var patience = []time.Duration{250 * time.Millisecond, time.Second, 2 * time.Second}

// A function that is slow by itself gets twice the time of its first run on top,
// up to maxAllowance. Nobody waited for that run, so it waited for nobody.
const maxAllowance = 30 * time.Second

// widenAfter is the number of conflicts after which a transaction may claim the
// whole of a space that it loses in.
const widenAfter = 3

// turns lets the transactions of a process that contend for keys take turns.
//
// One that has lost a conflict joins the queue, with a claim on what it read and
// wrote. It runs again, and anyone commits, only once no earlier claim overlaps.
// So the first in the queue loses only to commits that were already under way.
// Nobody waits for a later claim, so waits form no cycle. Turns only serve
// progress: correctness comes from the checks of each commit.
type turns struct {
	mu    sync.Mutex
	queue []*claim
	size  atomic.Int32 // of the queue, so that commits without contention take no lock
}

// claim is changed only by its own transaction and that one's timer, under turns.mu.
type claim struct {
	reads, writes keySet
	// yielded is closed when the claim is no longer to be waited for.
	yielded chan struct{}
	overdue bool
	// running is set while the transaction's function is.
	running *rerun
}

// turn is one transaction's place in the queue.
type turn struct {
	*turns
	claim            *claim
	timer            *time.Timer
	losses, overruns int
	began            time.Time
	ran, allowance   time.Duration

	// rerun is the latest run that had a claim, and lostOn what the latest lost on.
	rerun  *rerun
	lostOn keySet
	// goroutine is the transaction's, once that has been needed.
	goroutine string
}

// wait claims what a lost run touched, and waits for the turn to run again.
func (t *turn) wait(ctx context.Context, lost *conflict) error {
	t.losses++
	if t.losses == 1 {
		t.allowance = min(2*t.ran, maxAllowance)
	}
	if t.overruns == len(patience) {
		t.leave()
		return nil
	}
	t.lostOn = readsOf(lost.check)
	reads := readsOf(lost.batch.Checks...)
	if t.mustWiden(lost.check) {
		reads[lost.check.Space] = []span{{}}
	}
	blocker := t.join(reads, writesOf(lost.batch.Writes), true)
	if blocker == nil || len(t.enclosing()) > 0 {
		return nil
	}
	return t.await(ctx, blocker, true)
}

// mustWiden reports whether a claim on the same keys would be in vain. They may
// differ from run to run, and a store may fail the check of a range for a write
// elsewhere in its space.
func (t *turn) mustWiden(failed stores.Check) bool {
	if t.losses < widenAfter || t.claim == nil {
		return false
	}
	if !t.lostOn.overlaps(t.claim.reads) {
		return true
	}
	return failed.Kind == stores.RangeUnchanged && t.losses > widenAfter
}

// giveWay waits until committing b would spoil no earlier claim's run.
func (t *turn) giveWay(ctx context.Context, b *stores.Batch) error {
	if t.size.Load() == 0 {
		return nil
	}
	writes := writesOf(b.Writes)
	if !t.claimedEarlier(writes) {
		return nil
	}
	enclosing := t.enclosing()
	for _, outer := range enclosing {
		if err := outer.admit(writes); err != nil {
			return err
		}
	}
	if len(enclosing) > 0 {
		return nil
	}
	return t.await(ctx, t.join(readsOf(b.Checks...), writes, false), false)
}

// await waits for a claim that is in the way, if any, and then for each other.
func (t *turn) await(ctx context.Context, blocker <-chan struct{}, toRerun bool) error {
	for blocker != nil {
		select {
		case <-blocker:
		case <-ctx.Done():
			return ctx.Err()
		}
		t.mu.Lock()
		blocker = t.claimBlocker(toRerun)
		t.mu.Unlock()
	}
	return nil
}

// join adds keys to the transaction's claim, which it queues if it is new. It
// returns the channel of the nearest earlier claim that is in the way, or nil.
func (t *turn) join(reads, writes keySet, toRerun bool) <-chan struct{} {
	if t.claim != nil {
		reads = reads.union(t.claim.reads)
		writes = writes.union(t.claim.writes)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.claim == nil {
		t.claim = &claim{yielded: make(chan struct{})}
		t.queue = append(t.queue, t.claim)
		t.size.Add(1)
	}
	if t.claim.overdue {
		t.claim.yielded = make(chan struct{})
		t.claim.overdue = false
	}
	t.claim.reads = reads
	t.claim.writes = writes
	return t.claimBlocker(toRerun)
}

// claimedEarlier reports whether writes would spoil an earlier claim's run. One that
// is overdue counts, since this transaction may be nested in it.
func (t *turn) claimedEarlier(writes keySet) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(t.ahead(), func(earlier *claim) bool { return writes.overlaps(earlier.reads) })
}

// claimBlocker is for the holder of mu. Only a run that is yet to read has a
// reason to wait for the writes of others.
func (t *turn) claimBlocker(toRerun bool) <-chan struct{} {
	c := t.claim
	for _, earlier := range slices.Backward(t.ahead()) {
		if !earlier.overdue && (c.writes.overlaps(earlier.reads) || toRerun && c.reads.overlaps(earlier.writes)) {
			return earlier.yielded
		}
	}
	return nil
}

// ahead returns the earlier claims, to the holder of mu.
func (t *turn) ahead() []*claim {
	if i := slices.Index(t.queue, t.claim); i >= 0 {
		return t.queue[:i]
	}
	return t.queue
}

// enclosing returns the reruns whose functions this transaction is nested in.
func (t *turn) enclosing() []*rerun {
	goroutine := t.ownGoroutine()
	t.mu.Lock()
	defer t.mu.Unlock()
	var found []*rerun
	for _, c := range t.queue {
		if c.running != nil && c.running.goroutine == goroutine {
			found = append(found, c.running)
		}
	}
	return found
}

func (t *turn) ownGoroutine() string {
	if t.goroutine == "" {
		t.goroutine = goroutineID()
	}
	return t.goroutine
}

// start begins the time that others will wait for the transaction's function.
func (t *turn) start(tx *Tx) {
	t.began = time.Now()
	if t.claim == nil {
		return
	}
	running := &rerun{goroutine: t.ownGoroutine(), tx: tx, lostOn: t.lostOn}
	if t.rerun != nil {
		running.spoiledBefore = t.rerun.spoiledBefore || t.rerun.spoiled
	}
	t.rerun = running
	t.setRunning(running)
	turns := t.turns
	c := t.claim
	yielded := t.claim.yielded
	t.timer = time.AfterFunc(t.allowance+patience[min(t.overruns, len(patience)-1)], func() {
		turns.mu.Lock()
		defer turns.mu.Unlock()
		if c.yielded == yielded {
			c.yield()
		}
	})
}

func (t *turn) setRunning(r *rerun) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.claim.running = r
}

func (c *claim) yield() {
	if !c.overdue {
		c.overdue = true
		close(c.yielded)
	}
}

// stop ends that time: a commit waits for no caller, so others can wait for it.
func (t *turn) stop() {
	if t.claim == nil && t.ran == 0 {
		t.ran = time.Since(t.began)
	}
	if t.timer == nil {
		return
	}
	if !t.timer.Stop() {
		t.overruns = min(t.overruns+1, len(patience))
	}
	t.timer = nil
	t.setRunning(nil)
}

// refusal returns the error of a nested transaction that this one cannot commit beside, or nil.
func (t *turn) refusal() error {
	if t.rerun == nil {
		return nil
	}
	return t.rerun.refusal
}

func (t *turn) leave() {
	t.stop()
	if t.claim == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.claim.yield()
	i := slices.Index(t.queue, t.claim)
	t.queue = slices.Delete(t.queue, i, i+1)
	t.claim = nil
	t.size.Add(-1)
}
