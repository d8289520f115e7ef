package txn

import (
	"bytes"

	"github.com/tidwall/btree"

	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/stores"
)

// overlay visits the entries that a scan found in the store, merged in order with
// the run's puts in the same range. No key is among both.
type overlay struct {
	// stored is the store's entries that have not been visited yet.
	stored  []copiedEntry
	reverse bool
	// limitLeft counts down, and stops the overlay on reaching 0. One that starts at 0 never does.
	limitLeft int
	visit     func(stores.Entry) (bool, error)

	// stoppedAt is the last key visited, if the visit or the limit ended the overlay.
	stoppedAt []byte
	err       error
}

// run visits the stored entries, and the puts from start up to end.
func (o *overlay) run(puts *btree.Map[string, *keyState], start, end []byte) error {
	step := func(_ string, put *keyState) (more bool) {
		if stores.Within(put.key, start, end) {
			return o.emitThrough(put)
		}
		// Descend begins with end itself, which is outside the range.
		return o.reverse && bytes.Equal(put.key, end)
	}
	switch {
	case !o.reverse:
		puts.Ascend(mem.String(start), step)
	case len(end) > 0:
		puts.Descend(mem.String(end), step)
	default:
		puts.Reverse(step)
	}
	for _, e := range o.stored {
		if o.stoppedAt != nil {
			break
		}
		o.emit(e.Entry)
	}
	return o.err
}

// emitThrough emits the stored entries that come before a put, and then the put.
func (o *overlay) emitThrough(put *keyState) (more bool) {
	for len(o.stored) > 0 && o.comesBefore(o.stored[0].Key, put.key) {
		e := o.stored[0].Entry
		o.stored = o.stored[1:]
		if !o.emit(e) {
			return false
		}
	}
	if !put.live() {
		return true
	}
	return o.emit(put.entry())
}

func (o *overlay) comesBefore(a, b []byte) bool {
	if o.reverse {
		return bytes.Compare(a, b) > 0
	}
	return bytes.Compare(a, b) < 0
}

func (o *overlay) emit(e stores.Entry) (more bool) {
	more, o.err = o.visit(e)
	o.limitLeft--
	if !more || o.err != nil || o.limitLeft == 0 {
		o.stoppedAt = e.Key
	}
	return o.stoppedAt == nil
}
