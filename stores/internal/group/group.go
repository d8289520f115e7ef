// Package group is group commit: it lets concurrent commits share a sync. It has no timer
// and no goroutine. A lone caller commits at once. Those that arrive meanwhile form the next
// group, whose first member is its leader and commits for all.
package group

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"

	"github.com/kvmap/kvmap/stores"
)

// maxBytes bounds the memory that an engine needs for a group. A larger item
// forms a group of its own.
const maxBytes = 16 << 20

// Apply commits items in order, in one transaction. It leaves out an item that
// cannot be applied, and sets refused at its index. The error is that of the
// transaction: unless it matches ErrUnknownOutcome, no item was applied.
type Apply[T any] func(items []T, refused []error) error

// Queue forms the groups. It calls its Apply for one group at a time.
type Queue[T any] struct {
	apply Apply[T]

	mu      sync.Mutex
	busy    bool // a group is being committed
	waiting []*member[T]
	// lastGroupSize is how many callers have just returned, and may come straight back.
	lastGroupSize int
}

// member is one call to Commit.
type member[T any] struct {
	item T
	size int
	err  error
	// wake delivers the group that this member must lead, or nil once another
	// member has committed it.
	wake chan []*member[T]
}

// New returns a Queue that commits through apply.
func New[T any](apply Apply[T]) *Queue[T] { return &Queue[T]{apply: apply} }

// Commit returns the outcome of an item of about size bytes. The context can
// end the wait for a group. Once the item is in one, Commit sees it through.
func (q *Queue[T]) Commit(ctx context.Context, item T, size int) error {
	m := &member[T]{item: item, size: size, err: stores.ErrUnknownOutcome} // err stays so if Apply panics
	if q.enter(m) {
		q.lead([]*member[T]{m})
		return m.err
	}
	var group []*member[T]
	select {
	case group = <-m.wake:
	case <-ctx.Done():
		if q.withdraw(m) {
			return ctx.Err()
		}
		group = <-m.wake
	}
	if group != nil {
		q.lead(q.gather(group))
	}
	return m.err
}

// enter reports whether the queue was idle. If not, m is now waiting.
func (q *Queue[T]) enter(m *member[T]) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.busy {
		q.busy = true
		return true
	}
	m.wake = make(chan []*member[T], 1)
	q.waiting = append(q.waiting, m)
	return false
}

// withdraw takes m out of the queue, and reports false if it is in a group already.
func (q *Queue[T]) withdraw(m *member[T]) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.waiting, m)
	if i < 0 {
		return false
	}
	q.waiting = slices.Delete(q.waiting, i, i+1)
	return true
}

// lead commits a group, on the goroutine of its first member.
func (q *Queue[T]) lead(group []*member[T]) {
	defer func() {
		for _, m := range group[1:] {
			m.wake <- nil
		}
		q.handOver(len(group))
	}()
	err := q.commit(group)
	// One item can fail a transaction, by filling the disk or touching a damaged page.
	// The others must not fail with it, so each is tried alone.
	if err != nil && len(group) > 1 && !errors.Is(err, stores.ErrUnknownOutcome) {
		for i := range group {
			_ = q.commit(group[i : i+1]) // the member holds the error
		}
	}
}

// commit applies a group once, and gives each member its outcome.
func (q *Queue[T]) commit(group []*member[T]) error {
	items := make([]T, len(group))
	refused := make([]error, len(group))
	for i, m := range group {
		items[i] = m.item
	}
	err := q.apply(items, refused)
	for i, m := range group {
		m.err = refused[i]
		if err != nil {
			m.err = err // a refusal may rest on a write that did not last
		}
	}
	return err
}

// handOver follows the commit of a group. It wakes the leader of the next, if anyone waits.
func (q *Queue[T]) handOver(groupSize int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lastGroupSize = groupSize
	if len(q.waiting) == 0 {
		q.busy = false
		return
	}
	group := q.fill(nil)
	group[0].wake <- group
}

// fill moves waiting members into a group while they fit. The first always fits.
// The caller holds q.mu.
func (q *Queue[T]) fill(group []*member[T]) []*member[T] {
	size := 0
	for _, m := range group {
		size += m.size
	}
	n := 0
	for _, m := range q.waiting {
		if len(group)+n > 0 && m.size > maxBytes-size {
			break
		}
		size += m.size
		n++
	}
	group = append(group, q.waiting[:n]...)
	q.waiting = slices.Delete(q.waiting, 0, n)
	return group
}

// gather lets the callers of the last group run, and takes in those
// that come straight back. Otherwise steady writers would split into two groups
// that commit by turns. It yields the processor only while some keep coming.
func (q *Queue[T]) gather(group []*member[T]) []*member[T] {
	wanted := len(group) + q.lastGroupSize
	for len(group) < wanted {
		before := len(group)
		runtime.Gosched()
		q.mu.Lock()
		group = q.fill(group)
		q.mu.Unlock()
		if len(group) == before {
			break
		}
	}
	return group
}
