package txn

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
)

// conflictQueue makes the transactions of one process take turns on contended keys.
//
// A transaction that has lost a conflict joins the queue, with a reservation of what
// it read and wrote. It runs again, and any transaction commits, only when no earlier
// reservation overlaps. So the first in the queue can lose only to commits that were
// already under way. Nobody waits for a later reservation, so waits form no cycle.
type conflictQueue struct {
	mu sync.Mutex
	// reservations are in the order of joining.
	reservations []*reservation
	// length is len(reservations). It lets a commit without contention take no lock.
	length atomic.Int32
}

// reservation is one transaction's place in the queue. But for overwritten, only that
// transaction and its timer change it. Each change needs the queue's lock.
type reservation struct {
	reads, writes keySet
	// released is closed, and isReleased set, when others need no longer wait: the
	// transaction has ended, or its run has timed out.
	released   chan struct{}
	isReleased bool
	// running is set while the transaction's function is running.
	running *reservedRun
	// overwritten is the writes of the first transaction ahead that has committed some
	// of reads since they were set, or nil.
	overwritten keySet
}

// waitReason is what a transaction in the queue is waiting to do.
type waitReason uint8

const (
	// toCommit waits for the earlier transactions that read what this one writes.
	toCommit waitReason = iota
	// toRerun also waits for those that write what this one is about to read.
	toRerun
)

// reserve sets the keys of r. A nil r makes a new reservation at the end of the queue,
// and one that had timed out counts again in its old place. It returns the
// reservation, and what blocker returns for it.
func (q *conflictQueue) reserve(r *reservation, reads, writes keySet, reason waitReason) (*reservation, <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if r == nil {
		r = &reservation{released: make(chan struct{})}
		q.reservations = append(q.reservations, r)
		q.length.Add(1)
	}
	if r.isReleased {
		r.released = make(chan struct{})
		r.isReleased = false
	}
	r.reads = reads
	r.writes = writes
	r.overwritten = nil
	return r, q.blocker(r, reason)
}

// remove takes r out of the queue, and wakes those that wait for it. committed is what
// its transaction has written, or nil.
func (q *conflictQueue) remove(r *reservation, committed keySet) {
	q.mu.Lock()
	defer q.mu.Unlock()
	r.release()
	i := slices.Index(q.reservations, r)
	q.reservations = slices.Delete(q.reservations, i, i+1)
	q.length.Add(-1)
	for _, later := range q.reservations[i:] {
		if later.overwritten == nil && committed.overlaps(later.reads) {
			later.overwritten = committed
		}
	}
}

// overwrittenIn returns r.overwritten.
func (q *conflictQueue) overwrittenIn(r *reservation) keySet {
	q.mu.Lock()
	defer q.mu.Unlock()
	return r.overwritten
}

// timeOut wakes those that wait for r, which keeps its place. released is the channel
// that r had when the timer was set, so that a late timer cannot end a later turn.
func (q *conflictQueue) timeOut(r *reservation, released chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if r.released == released {
		r.release()
	}
}

// release needs the queue's lock.
func (r *reservation) release() {
	if !r.isReleased {
		r.isReleased = true
		close(r.released)
	}
}

// ahead returns the reservations before r, or all if r is nil. The caller holds mu.
func (q *conflictQueue) ahead(r *reservation) []*reservation {
	if i := slices.Index(q.reservations, r); i >= 0 {
		return q.reservations[:i]
	}
	return q.reservations
}

// blocker returns the released channel of the nearest earlier reservation that r has
// to wait for, or nil. The caller holds mu.
func (q *conflictQueue) blocker(r *reservation, reason waitReason) <-chan struct{} {
	for _, earlier := range slices.Backward(q.ahead(r)) {
		if earlier.isReleased {
			continue
		}
		if r.writes.overlaps(earlier.reads) || reason == toRerun && r.reads.overlaps(earlier.writes) {
			return earlier.released
		}
	}
	return nil
}

// wait waits for blocker, unless that is nil, and then for every other one that r has.
func (q *conflictQueue) wait(ctx context.Context, r *reservation, blocker <-chan struct{}, reason waitReason) error {
	for blocker != nil {
		select {
		case <-blocker:
		case <-ctx.Done():
			return ctx.Err()
		}
		q.mu.Lock()
		blocker = q.blocker(r, reason)
		q.mu.Unlock()
	}
	return nil
}

// overlapsReadsAhead reports whether writes touch what a reservation ahead of r read.
// One that has timed out counts too, since the writer may be nested in its function.
func (q *conflictQueue) overlapsReadsAhead(r *reservation, writes keySet) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.ContainsFunc(q.ahead(r), func(earlier *reservation) bool { return writes.overlaps(earlier.reads) })
}

func (q *conflictQueue) setRunning(r *reservation, run *reservedRun) {
	q.mu.Lock()
	defer q.mu.Unlock()
	r.running = run
}

// runningOn returns the runs whose functions are under way on a goroutine.
func (q *conflictQueue) runningOn(goroutine string) []*reservedRun {
	q.mu.Lock()
	defer q.mu.Unlock()
	var runs []*reservedRun
	for _, r := range q.reservations {
		if r.running != nil && r.running.goroutine == goroutine {
			runs = append(runs, r.running)
		}
	}
	return runs
}
