package faults

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func TestLocks(t *testing.T) { locks.run(t) }

const lease = 4 * time.Second

// worker takes a lock. All that it stores is judged by what a rival can do.
type worker struct{ locks *kv.Locks }

func startWorker(ctx context.Context, db *mapper.DB, _ bool) (worker, error) {
	locks, err := kv.OpenLocks(ctx, db, kv.Lease(lease))
	return worker{locks}, err
}

func (w worker) populate(ctx context.Context) error {
	lock, err := w.locks.Lock(ctx, "job")
	if err != nil {
		return err
	}
	return lock.Unlock()
}

func (worker) read(context.Context) (state, error) { return nil, nil }

var locks = suite[worker]{startWorker, []operation[worker]{
	{name: "OpenLocks, Lock, renewals, Run and Unlock", promise: resumable, prepare: func(w *fixture[worker]) func(context.Context) (any, error) {
		return holding(w, func(ctx context.Context) (*kv.Lock, error) {
			again, err := startWorker(ctx, w.db, false)
			if err != nil {
				return nil, err
			}
			return again.locks.Lock(ctx, "job")
		})
	}},
	{name: "TryLock after a holder has died", promise: resumable, prepare: func(w *fixture[worker]) func(context.Context) (any, error) {
		db, doomed := w.another()
		_, err := doomed.locks.Lock(w.t.Context(), "job")
		w.must(errors.Join(err, db.Close()))
		time.Sleep(2 * lease)
		return holding(w, func(ctx context.Context) (*kv.Lock, error) { return w.program.locks.TryLock(ctx, "job") })
	}},
	{name: "TryLock of a lock that is held", refusal: kv.ErrLocked, prepare: func(w *fixture[worker]) func(context.Context) (any, error) {
		_, rival := w.another()
		lock, err := rival.locks.Lock(w.t.Context(), "job")
		w.must(err)
		w.t.Cleanup(func() { w.must(lock.Unlock()) })
		return func(ctx context.Context) (any, error) {
			_, err := w.program.locks.TryLock(ctx, "job")
			return nil, err
		}
	}},
}}

// holding keeps a lock for longer than its lease, while a rival waits for it.
func holding(w *fixture[worker], acquire func(context.Context) (*kv.Lock, error)) func(context.Context) (any, error) {
	_, rival := w.another()
	return func(ctx context.Context) (any, error) {
		lock, err := acquire(ctx)
		if err != nil {
			return nil, err
		}
		taken := make(chan error)
		go func() { taken <- rival.takeOver(w.t.Context(), lock) }()
		err = lock.Run(ctx, func(ctx context.Context) error {
			select {
			case <-time.After(lease + lease/8):
				return lock.Unlock() // Run's own Unlock then gives the same result
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		})
		ended := time.Now()
		bound := lease / 4
		if errors.Is(err, mock.ErrInjected) { // the lock may have to run out
			bound += lease
		}
		w.must(<-taken)
		if time.Since(ended) > bound {
			w.must(errors.Join(fmt.Errorf("the rival got the lock only %v after it had ended", time.Since(ended)), err))
		}
		return "held", err
	}
}

func (w worker) takeOver(ctx context.Context, from *kv.Lock) error {
	lock, err := w.locks.Lock(ctx, "job")
	if err != nil {
		return err
	}
	if from.Context().Err() == nil || lock.Token() <= from.Token() {
		err = fmt.Errorf("the rival got token %d, and the lock with token %d has ended: %t", lock.Token(), from.Token(), from.Context().Err() != nil)
	}
	return errors.Join(err, lock.Unlock())
}
