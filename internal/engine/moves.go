package engine

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/txn"
)

// moveTracker keeps a loop outside a transaction from meeting a record again
// that the DB has moved out of the part which the loop has read. It remembers only
// such records, so a loop that only reads needs no memory for those it has met.
type moveTracker struct {
	entity string

	mu       sync.Mutex
	progress query.Progress
	moved    map[string]bool
}

// advance is given the keys of a chunk that has just been read, and how far that
// went. It reports which of them were in an earlier chunk.
func (t *moveTracker) advance(keys [][]byte, progress query.Progress) (repeated []bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.progress = progress
	repeated = make([]bool, len(keys))
	for i, key := range keys {
		repeated[i] = t.moved[string(key)]
	}
	return repeated
}

func (t *moveTracker) notePut(key, old, next []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.progress.Passed(key, old) && !t.progress.Passed(key, next) {
		t.moved[string(key)] = true
	}
}

// moveTrackers is those of a DB's loops that are under way.
type moveTrackers struct {
	mu   sync.RWMutex
	all  []*moveTracker
	size atomic.Int32 // of all, so that writes beside no loop take no lock
}

func (ts *moveTrackers) start(entity string) *moveTracker {
	t := &moveTracker{entity: entity, moved: map[string]bool{}}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.all = append(ts.all, t)
	ts.size.Add(1)
	return t
}

// stop returns once no write uses the tracker, or the plan in its progress.
func (ts *moveTrackers) stop(t *moveTracker) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.all = slices.DeleteFunc(ts.all, func(other *moveTracker) bool { return other == t })
	ts.size.Add(-1)
}

// notePut is told of a record's old and next documents, before tx puts it.
func (ts *moveTrackers) notePut(tx *txn.Tx, entity string, key, old, next []byte) {
	if ts.size.Load() == 0 || old == nil || next == nil {
		return
	}
	if tx.ChangedSince(entity, key, 0) {
		return // the old document may never be stored, so it does not show that a loop has met the record
	}
	ts.mu.RLock()
	defer ts.mu.RUnlock()
	for _, t := range ts.all {
		if t.entity == entity {
			t.notePut(key, old, next)
		}
	}
}
