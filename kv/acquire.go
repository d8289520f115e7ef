package kv

import (
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/mapper"
)

// detached ends with its context but has none of its values, and so belongs to
// no transaction.
type detached struct{ context.Context }

func (detached) Value(any) any { return nil }

func (ls *Locks) acquire(ctx context.Context, name string, wait bool) (*Lock, error) {
	if name == "" {
		return nil, errs.New(mapper.ErrInvalid, "the lock's name is empty")
	}
	w := waiter{claim: &claim{Locks: ls, name: name, id: rand.Text()}, patient: wait}
	if err := w.await(detached{ctx}); err != nil {
		return nil, errs.InRecord(lockEntity, name, err)
	}
	return hold(w.claim), nil
}

// waiter is a call of Lock or TryLock.
type waiter struct {
	*claim
	patient bool
	// seen is the latest state of the record in a rival's hands.
	seen sighting
}

func (w *waiter) await(ctx context.Context) error {
	const shortestPause, longestPause = 4 * time.Millisecond, 250 * time.Millisecond
	var first *lockRecord
	for pause := shortestPause; ; pause = min(2*pause, longestPause, w.lease/10) {
		rival, err := w.try(ctx)
		if err != nil || rival == nil {
			return err
		}
		if first == nil {
			first = rival
		}
		if !w.patient && (rival.Version != first.Version || w.wallClock().Sub(rival.Renewed).Abs() < rival.Lease) {
			return ErrLocked
		}
		if err := sleep(ctx, pause/2+mathrand.N(pause/2)); err != nil {
			return fmt.Errorf("the lock is held, and a dead holder keeps it until it has been watched for %v: %w", rival.Lease, err)
		}
	}
}

// try takes the lock, or returns the rival's record. If it fails and may have
// taken the lock even so, it frees that without keeping the caller waiting.
func (w *waiter) try(ctx context.Context) (rival *lockRecord, err error) {
	mayHold, err := settle(ctx, func() (err error) {
		rival, err = w.take(ctx, w.abandoned)
		return err
	})
	if err == nil && rival == nil && !time.Now().Before(w.deadline()) {
		mayHold = true
		err = errs.New(ErrLockLost, "the store took %v to grant the lock: give it a longer lease than %v", time.Since(w.sent), w.lease)
	}
	if mayHold {
		go func() { _ = w.release() }() // at worst others wait for a lease
	}
	return rival, err
}

// abandoned is given a record that has just been read, and reports whether it
// has been like that for its whole lease.
func (w *waiter) abandoned(r *lockRecord) bool {
	if w.seen.holder != r.Holder || w.seen.version != r.Version {
		w.seen = w.sightings.earliest(w.name, sighting{r.Holder, r.Version, time.Now()})
	}
	return time.Since(w.seen.since) >= r.Lease
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
