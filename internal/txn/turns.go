package txn

import (
	"context"
	"hash/maphash"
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

// widenAfter is the number of conflicts after which a transaction claims the
// whole of each space that it reads: its keys may differ from run to run.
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

type claim struct {
	reads, writes hashSet
	// yielded is closed when the claim is no longer to be waited for.
	yielded chan struct{}
	overdue bool
}

type hashSet map[uint64]struct{}

func (a hashSet) meets(b hashSet) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	for h := range a {
		if _, ok := b[h]; ok {
			return true
		}
	}
	return false
}

var seed = maphash.MakeSeed()

// add adds a key or, for a nil key, its whole space.
func (a hashSet) add(space string, key []byte) {
	a[maphash.String(seed, space)^maphash.Bytes(seed, key)] = struct{}{}
}

func (c *claim) cover(b *stores.Batch, wide bool) {
	for _, check := range b.Checks {
		if check.Kind == stores.RangeUnchanged || wide && check.Kind != stores.Present {
			check.Key = nil
		}
		c.reads.add(check.Space, check.Key)
	}
	for _, w := range b.Writes {
		c.writes.add(w.Space, w.Key)
		c.writes.add(w.Space, nil)
	}
}

// turn is one transaction's place in the queue.
type turn struct {
	*turns
	claim            *claim
	timer            *time.Timer
	losses, overruns int
	began            time.Time
	ran, allowance   time.Duration
}

// wait claims what a lost run touched, and waits for the turn to run again.
func (t *turn) wait(ctx context.Context, lost *stores.Batch) error {
	if t.losses++; t.losses == 1 {
		t.allowance = min(2*t.ran, maxAllowance)
	}
	if t.overruns == len(patience) {
		t.leave()
		return nil
	}
	return t.await(ctx, lost, true)
}

// giveWay waits until committing b would spoil no earlier claim's run.
func (t *turn) giveWay(ctx context.Context, b *stores.Batch) error {
	if t.size.Load() == 0 {
		return nil
	}
	return t.await(ctx, b, false)
}

func (t *turn) await(ctx context.Context, b *stores.Batch, rerun bool) error {
	for earlier := t.join(b, rerun); earlier != nil; earlier = t.join(nil, rerun) {
		select {
		case <-earlier:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// join adds b, unless it is nil, to the claim. It returns the channel of the
// nearest earlier claim that is in the way, or nil.
func (t *turn) join(b *stores.Batch, rerun bool) <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.claim
	if c == nil {
		c = &claim{reads: hashSet{}, writes: hashSet{}, yielded: make(chan struct{})}
	} else if c.overdue {
		c.yielded, c.overdue = make(chan struct{}), false
	}
	if b != nil {
		c.cover(b, t.losses >= widenAfter)
	}
	blocker := t.blocker(c, rerun)
	if t.claim == nil && (rerun || blocker != nil) {
		t.claim, t.queue = c, append(t.queue, c)
		t.size.Add(1)
	}
	return blocker
}

func (t *turns) blocker(c *claim, rerun bool) <-chan struct{} {
	ahead := t.queue
	if i := slices.Index(ahead, c); i >= 0 {
		ahead = ahead[:i]
	}
	for _, earlier := range slices.Backward(ahead) {
		if !earlier.overdue && (c.writes.meets(earlier.reads) || rerun && c.reads.meets(earlier.writes)) {
			return earlier.yielded
		}
	}
	return nil
}

// start begins the time that others will wait for the transaction's function.
func (t *turn) start() {
	if t.claim == nil {
		t.began = time.Now()
		return
	}
	turns, c, yielded := t.turns, t.claim, t.claim.yielded
	t.timer = time.AfterFunc(t.allowance+patience[min(t.overruns, len(patience)-1)], func() {
		turns.mu.Lock()
		defer turns.mu.Unlock()
		if c.yielded == yielded {
			c.yield()
		}
	})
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
	if t.timer != nil && !t.timer.Stop() {
		t.overruns = min(t.overruns+1, len(patience))
	}
	t.timer = nil
}

func (t *turn) leave() {
	if t.stop(); t.claim == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.claim.yield()
	i := slices.Index(t.queue, t.claim)
	t.queue, t.claim = slices.Delete(t.queue, i, i+1), nil
	t.size.Add(-1)
}
