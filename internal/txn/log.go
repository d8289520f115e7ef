package txn

import (
	"iter"

	"github.com/kvmap/kvmap/stores"
)

// Append buffers an entry for a log. The run keeps its Value, and must also write a key.
func (tx *Tx) Append(a stores.Append) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.appendUndo(undoRecord{appended: true})
	b := tx.buffers()
	b.appends = append(b.appends, a)
}

// trackedKey is a key that Track was given, with its value before the run.
type trackedKey struct {
	state *keyState
	old   []byte
}

// Track adds a key to NetWrites, with the value that the store has for it, which the run
// keeps. Only the first call for a key counts. It needs no undoing, since that value stays
// the same throughout the run.
func (tx *Tx) Track(space string, key, old []byte) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	k := tx.state(space, key)
	if k.tracked {
		return
	}
	k.tracked = true
	b := tx.buffers()
	b.tracked = append(b.tracked, trackedKey{state: k, old: old})
}

// NetWrite is what a whole run does to a key. Old and New are nil where there is no value.
type NetWrite struct{ Key, Old, New []byte }

// NetWrites yields the tracked keys of a space in the order of their first writes. It leaves out
// those whose writes were undone, and those that have no value either before or after.
// The loop must not use the Tx.
func (tx *Tx) NetWrites(space string) iter.Seq[NetWrite] {
	return func(yield func(NetWrite) bool) {
		tx.mu.Lock()
		defer tx.mu.Unlock()
		s := tx.space(space)
		for _, t := range tx.buffers().tracked {
			k := t.state
			if k.space != s || !k.written || t.old == nil && !k.present {
				continue
			}
			if !yield(NetWrite{Key: k.key, Old: t.old, New: k.value}) {
				return
			}
		}
	}
}
