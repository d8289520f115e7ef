package kv

import (
	"context"
	"errors"
	"time"

	"github.com/kvmap/kvmap/mapper"
)

// claim is one acquisition of a lock. It makes every write to the lock's record,
// each in a transaction, whose reads pass the cache by. Each write may be repeated
// after an unknown outcome, since the record says whose it is.
type claim struct {
	*Locks
	name, id string
	token    int64
	// sent is a time before the last successful write was sent.
	sent time.Time
}

// deadline is when the holder gives up. The fifth of the lease that is left is
// for its work to stop, and for clocks that run at different rates.
func (c *claim) deadline() time.Time { return c.sent.Add(c.lease - c.lease/5) }

// take makes the lock this claim's if it is free or abandoned. Otherwise it
// returns the record of the rival that holds it.
func (c *claim) take(ctx context.Context, abandoned func(*lockRecord) bool) (rival *lockRecord, err error) {
	err = c.db.Update(ctx, func(ctx context.Context) error {
		r, err := getOr(ctx, c.records, c.name, &lockRecord{Name: c.name})
		rival = nil
		if err != nil {
			return err
		}
		switch {
		case r.Holder == c.id:
		case r.Holder == "" || abandoned(r):
			r.Holder = c.id
			r.Lease = c.lease
			r.Token = r.Token + 1
		default:
			rival = r
			return nil
		}
		r.Renewed = c.wallClock().UTC()
		c.token = r.Token
		c.sent = time.Now()
		return c.records.Put(ctx, r)
	})
	return rival, err
}

var errNotMine = errors.New("another has taken it, or its record was deleted")

// change rewrites the record if it is still this claim's, or returns errNotMine.
func (c *claim) change(ctx context.Context, edit func(*lockRecord)) error {
	_, err := c.records.Modify(ctx, c.name, func(r *lockRecord) error {
		if r.Holder != c.id {
			return errNotMine
		}
		edit(r)
		return nil
	})
	if errors.Is(err, mapper.ErrNotFound) {
		return errNotMine
	}
	return err
}

// renew leaves time for another try if a connection hangs.
func (c *claim) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.lease/3)
	defer cancel()
	sent := time.Now()
	err := c.change(ctx, func(r *lockRecord) { r.Renewed = c.wallClock().UTC() })
	if err == nil {
		c.sent = sent
	}
	return err
}

// release frees the lock, or returns errNotMine. It does not try for longer than
// others would have to wait without it.
func (c *claim) release() error {
	ctx, cancel := context.WithTimeout(context.Background(), c.lease)
	defer cancel()
	wasMine := false
	_, err := settle(ctx, func() error {
		err := c.change(ctx, func(r *lockRecord) {
			r.Holder = ""
			wasMine = true
		})
		if wasMine && errors.Is(err, errNotMine) {
			return nil
		}
		return err
	})
	return err
}

// settle calls write, and a few times more if its outcome is unknown. It reports
// whether the outcome still is.
func settle(ctx context.Context, write func() error) (unknown bool, err error) {
	const repeats = 3
	err = write()
	if !errors.Is(err, mapper.ErrUnknownOutcome) {
		return false, err
	}
	for n := 0; n < repeats && ctx.Err() == nil; n++ {
		if write() == nil {
			return false, nil
		}
	}
	return true, err
}
