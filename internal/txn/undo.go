package txn

import (
	"slices"
)

// undoRecord is one step of a rollback. It restores a key's previous view, removes the
// last append, or calls a function.
type undoRecord struct {
	key      *keyState
	previous keyView

	call func()
	// onlyIfFailed leaves out the call if the commit's outcome is unknown.
	onlyIfFailed bool

	appended bool
}

// OnDiscard registers a function to call unless what the run has done so far is
// known to be committed.
func (tx *Tx) OnDiscard(call func()) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.appendUndo(undoRecord{call: call})
}

// OnFailure is OnDiscard, except that the function is not called after a commit
// whose outcome is unknown.
func (tx *Tx) OnFailure(call func()) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.appendUndo(undoRecord{call: call, onlyIfFailed: true})
}

// appendUndo doubles a full log, which takes fewer allocations than append does.
// The caller holds mu.
func (tx *Tx) appendUndo(u undoRecord) {
	b := tx.buffers()
	if len(b.undoLog) == cap(b.undoLog) {
		b.undoLog = slices.Grow(b.undoLog, max(len(b.undoLog), 8))
	}
	b.undoLog = append(b.undoLog, u)
}

// Try runs fn under a savepoint: if it fails or panics, its writes are undone. The
// checks for its reads stay.
func (tx *Tx) Try(fn func() error) error {
	tx.mu.Lock()
	savepoint := len(tx.buffers().undoLog)
	tx.mu.Unlock()
	succeeded := false
	defer func() {
		if !succeeded {
			tx.rollBack(savepoint, false)
		}
	}()
	if err := fn(); err != nil {
		return err
	}
	succeeded = true
	return nil
}

// rollBack undoes the log from its end back to a savepoint, which is an earlier length.
func (tx *Tx) rollBack(savepoint int, outcomeUnknown bool) {
	tx.mu.Lock()
	b := tx.buffers()
	savepoint = min(savepoint, len(b.undoLog))
	undone := slices.Clone(b.undoLog[savepoint:])
	b.undoLog = slices.Delete(b.undoLog, savepoint, len(b.undoLog))
	slices.Reverse(undone)
	for _, u := range undone {
		if u.key != nil {
			tx.setView(u.key, u.previous)
			u.key.space.overwrittenUpTo = nil
		}
		if u.appended {
			b.appends = slices.Delete(b.appends, len(b.appends)-1, len(b.appends))
		}
	}
	tx.mu.Unlock()

	// The functions run without the lock, since they may use the Tx.
	for _, u := range undone {
		if u.call == nil || u.onlyIfFailed && outcomeUnknown {
			continue
		}
		u.call()
	}
}
