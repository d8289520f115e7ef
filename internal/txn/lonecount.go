package txn

import (
	"bytes"
	"context"
	"errors"

	"github.com/kvmap/kvmap/stores"
)

// A range check fails when an entry expires, and stores limit its size. A run that only
// counts one range needs none, so its count is checked only if it reads something else.

// firstCount is a count that the store made, which no check covers yet.
type firstCount struct {
	rng stores.Range
	n   int
}

// AllowLoneCount promises that the run will not write. If its first read is a count,
// the store, which must have CountsAtOnce, then makes that. It has no effect on a rerun.
func (tx *Tx) AllowLoneCount() { tx.allowsLoneCount = tx.Reruns == 0 }

// countInStore reports whether the count is the run's first read, and if so makes it.
func (tx *Tx) countInStore(ctx context.Context, r stores.Range) (n int, first bool, _ error) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if !tx.allowsLoneCount || tx.hasChecks() {
		return 0, false, nil
	}
	atOnce := r
	atOnce.AtOnce = true
	n, err := tx.store.Count(ctx, atOnce)
	if errors.Is(err, stores.ErrNoSnapshots) {
		tx.allowsLoneCount = false
		return 0, false, nil
	}
	if err != nil {
		tx.readErr = err
		return 0, true, err
	}
	r.Start = bytes.Clone(r.Start)
	r.End = bytes.Clone(r.End)
	r.Resume = bytes.Clone(r.Resume)
	tx.firstCount = &firstCount{rng: r, n: n}
	tx.allowsLoneCount = false
	return n, true, nil
}

// hasChecks is called with mu held.
func (tx *Tx) hasChecks() bool { return len(tx.keys) > 0 || len(tx.rangeChecks) > 0 }

// checkFirstCount counts again, with checks, if the run went on to other reads. If the
// number has changed, it returns the check of the range.
func (tx *Tx) checkFirstCount(ctx context.Context) (failed *stores.Check, _ error) {
	if tx.firstCount == nil {
		return nil, nil
	}
	tx.mu.Lock()
	lone := !tx.hasChecks()
	tx.mu.Unlock()
	if lone {
		return nil, nil
	}
	n, err := tx.Count(ctx, tx.firstCount.rng)
	if err != nil || n == tx.firstCount.n {
		return nil, err
	}
	check := tx.firstCount.rng.Covered(stores.Scanned{})
	return &check, nil
}
