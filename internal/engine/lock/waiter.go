package lock

import (
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"sync"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
)

// detached ends with its context but has none of its values, and so belongs to
// no transaction.
type detached struct{ context.Context }

func (detached) Value(any) any { return nil }

// Acquire takes a lock. Unless wait is set, it returns ErrLocked instead of waiting for a live holder.
func (ls *Locks) Acquire(ctx context.Context, name string, wait bool) (*Lock, error) {
	if name == "" {
		return nil, errs.New(errs.ErrInvalid, "the lock's name is empty")
	}
	a := &acquisition{Locks: ls, name: name, id: newHolder()}
	w := waiter{acquisition: a, waitsForLiveHolder: wait}
	if err := w.await(detached{ctx}); err != nil {
		return nil, errs.InRecord(lockEntity, name, err)
	}
	return startLock(a), nil
}

// newHolder returns HOST:PID:RANDOM. The first two are for people, and the last makes it unique.
func newHolder() string {
	return fmt.Sprintf("%s:%d:%s", hostname(), os.Getpid(), rand.Text())
}

var hostname = sync.OnceValue(func() string {
	name, _ := os.Hostname() // a lock works without it
	return name
})

// waiter is the state of one call of Lock or TryLock.
type waiter struct {
	*acquisition
	waitsForLiveHolder bool
	// seen is the latest version of the record that another holder wrote.
	seen observation
}

// await polls the lock, with exponential backoff, until it has it.
func (w *waiter) await(ctx context.Context) error {
	const (
		shortestPause = 4 * time.Millisecond
		longestPause  = 250 * time.Millisecond
	)
	freed, leave := w.wakeups.subscribe(w.name)
	defer leave()
	var first *lockRecord
	for pause := shortestPause; ; pause = min(2*pause, longestPause, w.lease/10) {
		other, err := w.try(ctx)
		if err != nil {
			return err
		}
		if other == nil {
			return nil
		}
		if first == nil {
			first = other
		}
		if !w.waitsForLiveHolder && w.holderSeemsAlive(first, other) {
			return ErrLocked
		}
		select {
		case <-freed:
		case <-time.After(pause/2 + mathrand.N(pause/2)):
		case <-ctx.Done():
			return fmt.Errorf("the lock is held, and a dead holder keeps it until it has been watched for %v: %w", other.Lease, ctx.Err())
		}
	}
}

// holderSeemsAlive reports whether the record has changed since the first poll, or
// was renewed within its lease by the time of day.
func (w *waiter) holderSeemsAlive(first, latest *lockRecord) bool {
	return latest.Version != first.Version || State(*latest).SeemsAlive(w.wallClock())
}

// try takes the lock and returns nil, or returns the record of the other holder.
// If it fails but may have taken the lock, it frees that in the background.
func (w *waiter) try(ctx context.Context) (*lockRecord, error) {
	var other *lockRecord
	mayHold, err := retryUnknownOutcome(ctx, func() (err error) {
		other, err = w.take(ctx, w.abandoned)
		return err
	})
	if err != nil {
		if mayHold {
			w.releaseInBackground()
		}
		return nil, err
	}
	if other != nil {
		return other, nil
	}
	if !time.Now().Before(w.deadline()) {
		took := time.Since(w.writeSentAt)
		w.releaseInBackground()
		return nil, errs.New(ErrLockLost, "the store took %v to grant the lock: give it a longer lease than %v", took, w.lease)
	}
	return nil, nil
}

func (w *waiter) releaseInBackground() {
	go func() {
		if err := w.release(); !meansLockLost(err) {
			w.db.Observers.Fail("release", w.records.Name(), "a lock could not be released, so others wait for its lease", err)
		}
	}()
}

// abandoned reports whether a record that has just been read has been seen
// unchanged for its whole lease.
func (w *waiter) abandoned(r *lockRecord) bool {
	if w.seen.holder != r.Holder || w.seen.version != r.Version {
		w.seen = w.observations.earliest(w.name, observation{holder: r.Holder, version: r.Version, since: time.Now()})
	}
	return time.Since(w.seen.since) >= r.Lease
}
