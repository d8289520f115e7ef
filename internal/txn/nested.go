package txn

import (
	"bytes"
	"runtime"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
)

// A transaction is nested if another's function starts it with a ctx that is not
// that other's. It must not wait for the other, which is waiting for it. And if it
// writes what the other has read, no run of the other can ever commit.
//
// Only the goroutine tells it from a rival. Finding that out takes microseconds,
// so it is done only for a rerun, and for a transaction that is about to wait.

// rerun is a run of a transaction that has a claim, while its function is running.
// Only its own goroutine uses the fields after the first.
type rerun struct {
	goroutine string
	tx        *Tx
	// lostOn is the keys that the run before lost on.
	lostOn keySet
	// spoiledBefore and spoiled say that a nested transaction has written what an
	// earlier run read, and what this one has.
	spoiledBefore, spoiled bool
	// refusal is the error that a nested transaction got.
	refusal error
}

// goroutineID returns the number in the first line of a stack trace, which is
// "goroutine 18 [running]:".
func goroutineID() string {
	var trace [32]byte
	id, _, _ := bytes.Cut(trace[:runtime.Stack(trace[:], false)], []byte(" ["))
	return string(id)
}

// admit is given the writes of a nested transaction. It refuses those that would
// make the run lose as an earlier one did. A write that is made just once, such as
// that of a missing record, costs only a rerun.
func (r *rerun) admit(writes keySet) error {
	b, _ := r.tx.batch(false)
	space := writes.overlapIn(readsOf(b.Checks...))
	if space == "" {
		return nil
	}
	r.spoiled = true
	if !r.spoiledBefore && !writes.overlaps(r.lostOn) {
		return nil
	}
	r.refusal = errs.InRecord(entityOf(space), nil, errs.New(errs.ErrInvalid,
		"a transaction's function writes, with an outer ctx, what the transaction has read, so it can never commit: "+
			"write with the ctx that Update gives its function (such a write of an earlier run is stored, and is not undone)"))
	return r.refusal
}

// entityOf returns the entity that a space belongs to, or "" for bookkeeping.
func entityOf(space string) string {
	entity, _, _ := strings.Cut(space, "$")
	return entity
}
