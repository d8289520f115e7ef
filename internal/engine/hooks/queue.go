package hooks

import "sync"

// Queue has the functions that wait for one run of a transaction to commit. That of a run
// which does not commit is never released. It is safe for concurrent use.
type Queue struct {
	mu       sync.Mutex
	waiting  []func()
	released bool
}

// Add reports whether fn now waits. It does not if the queue has been released.
func (q *Queue) Add(fn func()) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.released {
		q.waiting = append(q.waiting, fn)
	}
	return !q.released
}

// Len returns a mark for Truncate.
func (q *Queue) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting)
}

// Truncate drops the functions that were added since Len returned n.
func (q *Queue) Truncate(n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = q.waiting[:n]
}

// Release returns the functions in the order of their adding, and takes no more.
func (q *Queue) Release() []func() {
	q.mu.Lock()
	defer q.mu.Unlock()
	waiting := q.waiting
	q.waiting = nil
	q.released = true
	return waiting
}

// CallAll calls functions in order. If one panics, the others run before the panic goes on.
func CallAll(fns []func()) {
	defer func() {
		if len(fns) > 0 {
			CallAll(fns)
		}
	}()
	for len(fns) > 0 {
		fn := fns[0]
		fns = fns[1:]
		fn()
	}
}
