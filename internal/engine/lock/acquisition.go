package lock

import (
	"context"
	"errors"
	"time"

	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
)

// acquisition is one attempt to hold a lock, from the first try to the release. It
// makes every write to the lock's record, each in a transaction so that its reads
// bypass the cache. A write is safe to repeat after an unknown outcome, since the
// record names its holder.
type acquisition struct {
	*Locks
	name  string
	id    string // the record's Holder while this acquisition has the lock
	token int64
	// writeSentAt is a time just before the last successful write was sent. The lease
	// is counted from it.
	writeSentAt time.Time
}

// deadline is when the holder must give the lock up for lost. The last fifth of the
// lease is a margin for its work to stop, and for clocks that run at different rates.
func (a *acquisition) deadline() time.Time { return a.writeSentAt.Add(a.lease - a.lease/5) }

// take gets the lock if it is free or abandoned. Otherwise it returns the record
// of the other holder.
func (a *acquisition) take(ctx context.Context, abandoned func(*lockRecord) bool) (other *lockRecord, err error) {
	err = a.db.Update(ctx, func(ctx context.Context) error {
		other = nil // the transaction may run again
		r, err := a.read(ctx)
		if err != nil {
			return err
		}
		switch {
		case r.Holder == a.id:
			// An earlier try with an unknown outcome did take the lock.
		case r.Holder == "" || abandoned(r):
			r.Holder = a.id
			r.Lease = a.lease
			r.Token++
		default:
			other = r
			return nil
		}
		r.Renewed = a.wallClock().UTC()
		a.token = r.Token
		a.writeSentAt = time.Now()
		return a.records.Put(ctx, []mem.Pointer{mem.Of(r)}, nil, false)
	})
	if err != nil {
		return nil, err
	}
	return other, nil
}

// read returns the lock's record, or a new one.
func (a *acquisition) read(ctx context.Context) (*lockRecord, error) {
	p, err := a.records.Get(ctx, mem.Of(&a.name), nil)
	if errors.Is(err, errs.ErrNotFound) {
		return &lockRecord{Name: a.name}, nil
	}
	return mem.As[lockRecord](p), err
}

var errNotHolder = errors.New("another has taken it, or its record was deleted")

// modifyIfHolder edits the record, or returns errNotHolder if this acquisition no
// longer holds the lock.
func (a *acquisition) modifyIfHolder(ctx context.Context, edit func(*lockRecord)) error {
	_, err := a.records.Modify(ctx, mem.Of(&a.name), engine.Modification{Change: func(p mem.Pointer) error {
		r := mem.As[lockRecord](p)
		if r.Holder != a.id {
			return errNotHolder
		}
		edit(r)
		return nil
	}})
	if errors.Is(err, errs.ErrNotFound) {
		return errNotHolder
	}
	return err
}

// renew extends the lease. It gives up after a third of the lease, which leaves
// time for another try if a connection hangs.
func (a *acquisition) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, a.lease/3)
	defer cancel()
	sentAt := time.Now()
	err := a.modifyIfHolder(ctx, func(r *lockRecord) { r.Renewed = a.wallClock().UTC() })
	if err != nil {
		return err
	}
	a.writeSentAt = sentAt
	return nil
}

// release frees the lock, or returns errNotHolder. It tries for at most a lease,
// after which others can take the lock anyway.
func (a *acquisition) release() error {
	ctx, cancel := context.WithTimeout(context.Background(), a.lease)
	defer cancel()
	wasHolder := false
	_, err := retryUnknownOutcome(ctx, func() error {
		err := a.modifyIfHolder(ctx, func(r *lockRecord) {
			r.Holder = ""
			wasHolder = true
		})
		if wasHolder && errors.Is(err, errNotHolder) {
			return nil // an earlier try with an unknown outcome did free it
		}
		return err
	})
	if err == nil && a.wakesWaiters {
		a.wakeups.signal(a.name)
	}
	return err
}

// retryUnknownOutcome calls write. If the outcome is unknown, it repeats the call
// a few times until one succeeds. If none does, it returns true and the first error.
func retryUnknownOutcome(ctx context.Context, write func() error) (unknown bool, err error) {
	const repeats = 3
	err = write()
	if !errors.Is(err, errs.ErrUnknownOutcome) {
		return false, err
	}
	for n := 0; n < repeats && ctx.Err() == nil; n++ {
		if write() == nil {
			return false, nil
		}
	}
	return true, err
}
