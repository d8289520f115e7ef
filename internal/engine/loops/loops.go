// Package loops keeps a loop over a query from meeting a record twice, when the loop
// or another goroutine of the program writes to the records.
package loops

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/txn"
)

// Loop follows one loop outside a transaction. A write that changes an indexed value
// can move a record from the part that the loop has read to the part that it has not.
// A Loop remembers only such records, so one that only reads needs no memory for those
// that it has met.
type Loop struct {
	space string

	mu       sync.Mutex
	progress query.Progress
	moved    map[string]bool
}

// Advance is given the keys of a chunk that has just been read, and how far that went.
// It reports which of them were in an earlier chunk.
func (l *Loop) Advance(keys [][]byte, progress query.Progress) (repeated []bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.progress = progress
	repeated = make([]bool, len(keys))
	for i, key := range keys {
		repeated[i] = l.moved[string(key)]
	}
	return repeated
}

func (l *Loop) notePut(key, old, next []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.progress.HasRead(key, old) && !l.progress.HasRead(key, next) {
		l.moved[string(key)] = true
	}
}

// Set is those of a DB's loops that are under way.
type Set struct {
	mu  sync.RWMutex
	all []*Loop
	// count is the length of all, so that a write beside no loop takes no lock.
	count atomic.Int32
}

// Start returns a Loop over the records in a space.
func (ls *Set) Start(space string) *Loop {
	l := &Loop{space: space, moved: map[string]bool{}}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.all = append(ls.all, l)
	ls.count.Add(1)
	return l
}

// Stop returns once no write uses the Loop, or the plan in its progress.
func (ls *Set) Stop(l *Loop) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.all = slices.DeleteFunc(ls.all, func(other *Loop) bool { return other == l })
	ls.count.Add(-1)
}

// NotePut is told of a record's old and next documents, before tx puts it.
func (ls *Set) NotePut(tx *txn.Tx, space string, key, old, next []byte) {
	if ls.count.Load() == 0 || old == nil || next == nil {
		return
	}
	if tx.ChangedSince(space, key, 0) {
		return // the old document may never be stored, so it does not show that a loop has met the record
	}
	ls.mu.RLock()
	defer ls.mu.RUnlock()
	for _, l := range ls.all {
		if l.space == space {
			l.notePut(key, old, next)
		}
	}
}
