package txn

import (
	"bytes"
	"runtime"

	"github.com/kvmap/kvmap/internal/errs"
)

// A transaction is nested if the function of another starts it with an outer ctx, so
// that it does not join that other. It must not wait for the enclosing transaction,
// which is waiting for it. And if it writes what that one has read, in every run, the
// enclosing transaction can never commit.
//
// Only its goroutine tells a nested transaction from an ordinary competitor. Finding
// that out takes microseconds, so it is done only for a run that has a reservation, and
// for a transaction that is about to wait.

// reservedRun is a run of a transaction that is in the conflictQueue. Other goroutines
// read only its first field.
type reservedRun struct {
	goroutine string
	tx        *Tx
	// lostOn is the key or the range on which the run before lost.
	lostOn keySet
	// invalidated says that a nested transaction has written what this run read, and
	// invalidatedBefore that this happened to an earlier run.
	invalidated, invalidatedBefore bool
	// nestedErr is the error with which a nested transaction was refused, or nil.
	nestedErr error
}

// checkNestedWrites refuses the writes of a nested transaction if they would make the
// run lose as an earlier one did. A write that is made just once, such as that of a
// missing record, is allowed, and costs only a rerun.
func (r *reservedRun) checkNestedWrites(writes keySet) error {
	b, _ := r.tx.batch(false)
	space := writes.overlappingSpace(readsOf(b.Checks...))
	if space == "" {
		return nil
	}
	r.invalidated = true
	if !r.invalidatedBefore && !writes.overlaps(r.lostOn) {
		return nil
	}
	r.nestedErr = errs.InRecord(entityOf(space), nil, errs.New(errs.ErrInvalid,
		"a transaction's function writes, with an outer ctx, what the transaction has read, so it can never commit: "+
			"write with the ctx that Update gives its function (such a write of an earlier run is stored, and is not undone)"))
	return r.nestedErr
}

// nestedWriteError returns the error of a nested transaction that was refused, or nil.
// The enclosing one fails with it too, even if its function ignored it.
func (c *contender) nestedWriteError() error {
	if c.lastReservedRun == nil {
		return nil
	}
	return c.lastReservedRun.nestedErr
}

// enclosingRuns returns the reserved runs in whose functions this transaction is nested.
func (c *contender) enclosingRuns() []*reservedRun { return c.queue.runningOn(c.ownGoroutine()) }

func (c *contender) ownGoroutine() string {
	if c.goroutine == "" {
		c.goroutine = goroutineID()
	}
	return c.goroutine
}

// goroutineID returns text that identifies the calling goroutine. It is the start of
// a stack trace, whose first line is like "goroutine 18 [running]:".
func goroutineID() string {
	var trace [32]byte
	n := runtime.Stack(trace[:], false)
	id, _, _ := bytes.Cut(trace[:n], []byte(" ["))
	return string(id)
}
