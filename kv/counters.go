package kv

import (
	"context"
	"errors"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/mapper"
)

// Counters is a map of numbers that can be added to.
type Counters struct {
	*Map[int64]
	db *mapper.DB
}

// OpenCounters is [Open] for a map of int64, with [Counters.Add].
func OpenCounters(ctx context.Context, db *mapper.DB, name string, opts ...MapOption) (*Counters, error) {
	m, err := Open[int64](ctx, db, name, opts...)
	if err != nil {
		return nil, err
	}
	return &Counters{Map: m, db: db}, nil
}

// Add adds delta to a counter, atomically, and returns the sum. A missing
// counter starts at 0, and only then does [TTL] apply, so that it counts within
// a window of time. A sum outside int64 is [mapper.ErrTooLarge], and leaves the
// counter as it was.
func (c *Counters) Add(ctx context.Context, key string, delta int64, opts ...Option) (sum int64, err error) {
	err = c.db.Update(ctx, func(ctx context.Context) error {
		initial, err := c.newEntry(key, 0, opts)
		if err != nil {
			return err
		}
		e, err := getOr(ctx, c.entries, key, initial)
		if err != nil {
			return err
		}
		sum = e.Value + delta
		if (sum > e.Value) != (delta > 0) { // the sum wrapped around
			err := errs.New(mapper.ErrTooLarge, "adding %d to %d overflows the counter's int64", delta, e.Value)
			return errs.InRecord(c.entity, key, err)
		}
		e.Value = sum
		return c.entries.Put(ctx, e)
	})
	if err != nil {
		return 0, err
	}
	return sum, nil
}

// getOr returns the record with a key, or absent if there is none.
func getOr[T any](ctx context.Context, c *mapper.Collection[T, string], key string, absent *T) (*T, error) {
	found, err := c.Get(ctx, key)
	if errors.Is(err, mapper.ErrNotFound) {
		return absent, nil
	}
	return found, err
}
