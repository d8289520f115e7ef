package kv

import (
	"context"
	"math"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/mapper"
)

// Forever is the time to live of an entry that never expires.
const Forever time.Duration = math.MaxInt64

// Option is a setting for one write. The zero Option sets nothing.
type Option struct{ ttl *time.Duration }

// TTL makes an entry expire after d, or never for [Forever]. A d that is not
// above zero is [mapper.ErrInvalid].
//
// The expiry is the time on this machine's clock plus d, and the store's clock
// decides when that has come. Where the two disagree, the entry's life is longer
// or shorter by the difference.
func TTL(d time.Duration) Option { return Option{&d} }

// setExpiry leaves the entry's expiry as it is unless an option sets one.
func (m *Map[T]) setExpiry(e *Entry[T], opts ...Option) error {
	for _, opt := range opts {
		if opt.ttl == nil {
			continue
		}
		ttl := *opt.ttl
		if ttl <= 0 {
			err := errs.New(mapper.ErrInvalid, "the TTL is %v: give one above 0, or kv.Forever", ttl)
			return errs.InRecord(m.entity, e.Key, err)
		}
		if ttl == Forever {
			e.Expires = time.Time{}
		} else {
			e.Expires = time.Now().Add(ttl).UTC()
		}
	}
	return nil
}

// Touch makes a key expire after ttl from now, as [TTL] does, and keeps its
// value. A key that is missing or has expired is [ErrNotFound].
func (m *Map[T]) Touch(ctx context.Context, key string, ttl time.Duration) error {
	_, err := m.entries.Modify(ctx, key, func(e *Entry[T]) error { return m.setExpiry(e, TTL(ttl)) })
	return err
}

// TimeLeft returns how long a key has until it expires, by this machine's clock,
// or [Forever]. A key that is missing or has expired is [ErrNotFound].
func (m *Map[T]) TimeLeft(ctx context.Context, key string) (time.Duration, error) {
	e, err := m.entries.Get(ctx, key)
	if err != nil {
		return 0, err
	}
	if e.Expires.IsZero() {
		return Forever, nil
	}
	return max(time.Until(e.Expires), 0), nil
}
