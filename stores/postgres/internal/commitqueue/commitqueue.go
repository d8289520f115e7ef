// Package commitqueue lets the commits that append to one log share a transaction. Transactions
// take turns at a log, each for as long as the server's flush takes, so the log's throughput is that
// of the disk times the commits in a transaction.
//
// It differs from package group in what a network calls for: several transactions can be under
// way, one that is stuck holds others up only briefly, and a caller leaves when its context ends.
package commitqueue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kvmap/kvmap/stores"
)

const (
	// maxRunning is how many transactions of a log are under way before commits wait: one that
	// flushes, and one that does its work meanwhile.
	maxRunning = 2
	// maxWait is how long a commit waits for one of those to end.
	maxWait = 25 * time.Millisecond

	// A batch above maxBatchOps or maxBatchBytes would hold up the rest of a group.
	maxBatchOps   = 64
	maxBatchBytes = 64 << 10
	// maxGroupOps bounds the locks that a group takes.
	maxGroupOps = 256
)

// errCommitAlone tells a member that its group wrote nothing, perhaps because of another member.
var errCommitAlone = errors.New("commit alone")

// Apply commits batches in order, in one transaction, and sets refused for each whose checks fail.
// Unless its error matches [stores.ErrUnknownOutcome], an error means that it wrote nothing.
type Apply func(ctx context.Context, batches []*stores.Batch, refused []error) error

// Queue forms the groups of one store.
type Queue struct {
	apply  Apply
	groups sync.WaitGroup

	mu    sync.Mutex
	lines map[string]*line // by log, while it has a transaction under way
}

// line is the commits of one log.
type line struct {
	log     string
	running int
	waiting []*member
}

// member is a commit that waits.
type member struct {
	ctx context.Context
	// batch is a copy, since the caller may leave while it is in use.
	batch  *stores.Batch
	result chan error
}

// New returns a Queue that commits through apply.
func New(apply Apply) *Queue { return &Queue{apply: apply, lines: map[string]*line{}} }

// Wait waits for the groups that their callers have left.
func (q *Queue) Wait() { q.groups.Wait() }

// Commit is [stores.Store.Commit].
func (q *Queue) Commit(ctx context.Context, b *stores.Batch) error {
	if !canShare(b) {
		return q.commitAlone(ctx, b)
	}
	l, m := q.enter(ctx, b)
	if m == nil {
		defer q.finish(l)
		return q.commitAlone(ctx, b)
	}
	err := q.await(l, m)
	if errors.Is(err, errCommitAlone) {
		return q.commitAlone(ctx, b)
	}
	return err
}

// canShare reports whether a batch appends, is small, and locks no whole space. A check of a log's end
// would also miss the appends of its group, which come last.
func canShare(b *stores.Batch) bool {
	locksSpace := func(c stores.Check) bool { return c.Kind == stores.RangeUnchanged || string(c.Key) == stores.LogEndKey }
	return len(b.Appends) > 0 && b.Ops() <= maxBatchOps && b.Size() <= maxBatchBytes && !slices.ContainsFunc(b.Checks, locksSpace)
}

func (q *Queue) commitAlone(ctx context.Context, b *stores.Batch) error {
	refused := make([]error, 1)
	if err := q.apply(ctx, []*stores.Batch{b}, refused); err != nil {
		return err
	}
	return refused[0]
}

// enter returns no member if the batch need not wait. Its caller must then call finish.
func (q *Queue) enter(ctx context.Context, b *stores.Batch) (*line, *member) {
	q.mu.Lock()
	defer q.mu.Unlock()
	log := b.Appends[0].Log
	l := q.lines[log]
	if l == nil {
		l = &line{log: log}
		q.lines[log] = l
	}
	if l.running < maxRunning {
		l.running++
		return l, nil
	}
	m := &member{ctx: ctx, batch: clone(b), result: make(chan error, 1)}
	l.waiting = append(l.waiting, m)
	return l, m
}

func (q *Queue) await(l *line, m *member) error {
	overdue := time.After(maxWait)
	for {
		select {
		case err := <-m.result:
			return err
		case <-overdue:
			q.hurry(l, m)
		case <-m.ctx.Done():
			if q.withdraw(l, m) {
				return m.ctx.Err()
			}
			return fmt.Errorf("%w: %w", stores.ErrUnknownOutcome, m.ctx.Err())
		}
	}
}

// hurry starts groups until m is in one.
func (q *Queue) hurry(l *line, m *member) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for slices.Contains(l.waiting, m) {
		q.startGroup(l)
	}
}

// withdraw takes m out of its line, and reports false if it is in a group already.
func (q *Queue) withdraw(l *line, m *member) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(l.waiting, m)
	if i < 0 {
		return false
	}
	l.waiting = slices.Delete(l.waiting, i, i+1)
	return true
}

// finish follows each transaction of a line.
func (q *Queue) finish(l *line) {
	q.mu.Lock()
	defer q.mu.Unlock()
	l.running--
	if l.running < maxRunning && len(l.waiting) > 0 {
		q.startGroup(l)
	}
	if l.running == 0 {
		delete(q.lines, l.log)
	}
}

// startGroup commits the first members that wait, as many as fit. The caller holds q.mu.
func (q *Queue) startGroup(l *line) {
	n := 0
	for ops := 0; n < len(l.waiting); n++ {
		ops += l.waiting[n].batch.Ops()
		if ops > maxGroupOps {
			break
		}
	}
	group := slices.Clone(l.waiting[:n])
	l.waiting = slices.Delete(l.waiting, 0, n)
	l.running++
	q.groups.Go(func() {
		defer q.finish(l)
		q.commitGroup(group)
	})
}

// commitGroup gives each member its result. It gives up once all have left.
func (q *Queue) commitGroup(group []*member) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(group[0].ctx))
	defer cancel()
	var left atomic.Int32
	batches := make([]*stores.Batch, len(group))
	for i, m := range group {
		batches[i] = m.batch
		stop := context.AfterFunc(m.ctx, func() {
			if int(left.Add(1)) == len(group) {
				cancel()
			}
		})
		defer stop()
	}
	refused := make([]error, len(group))
	err := q.apply(ctx, batches, refused)
	for i, m := range group {
		switch {
		case err == nil:
			m.result <- refused[i]
		case ctx.Err() != nil: // each member reports its own context's error
		case errors.Is(err, stores.ErrUnknownOutcome), errors.Is(err, stores.ErrUnavailable):
			m.result <- err
		default:
			m.result <- errCommitAlone
		}
	}
}

// clone copies a batch that checks no range.
func clone(b *stores.Batch) *stores.Batch {
	c := &stores.Batch{Checks: slices.Clone(b.Checks), Writes: slices.Clone(b.Writes), Appends: slices.Clone(b.Appends)}
	for i := range c.Checks {
		c.Checks[i].Key = bytes.Clone(c.Checks[i].Key)
	}
	for i := range c.Writes {
		w := &c.Writes[i]
		w.Key = bytes.Clone(w.Key)
		w.Value = bytes.Clone(w.Value)
	}
	for i := range c.Appends {
		c.Appends[i].Value = bytes.Clone(c.Appends[i].Value)
	}
	return c
}
