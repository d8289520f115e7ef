package autokey

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/google/uuid"
	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/txn"
)

// Series is keys that are reserved for an import. The same value always gives the
// same keys, so an import that is repeated finds the records that it wrote before.
type Series struct {
	// First begins a series of integers.
	First uint64 `json:"first,omitempty"`
	// Time, in Unix milliseconds, and Seed give a series of UUIDs.
	Time int64  `json:"time,omitempty"`
	Seed string `json:"seed,omitempty"`

	// If raisedTo is not 0, explicit keys raised the stored counter to it from raisedFrom.
	raisedFrom uint64
	raisedTo   uint64
}

// ReserveSeries raises the stored counter to the highest explicit key of an import,
// and reserves n keys. For an entity without auto keys it does nothing.
func (c *Counter) ReserveSeries(ctx context.Context, s *entity.Schema, highest, n uint64) (Series, error) {
	if !s.Auto {
		return Series{}, nil
	}
	if !Counts(s.Layout) {
		return Series{Time: time.Now().UnixMilli(), Seed: rand.Text()}, nil
	}
	// The block may reach below the import's keys, and other writers of this process go on taking from it.
	if err := c.skipTo(ctx, highest); err != nil {
		return Series{}, err
	}
	series, err := c.raiseFor(ctx, s.Name, highest)
	if err != nil || n == 0 {
		return series, err
	}
	if series.raisedTo == 0 {
		series.First, err = c.take(ctx, s, highest, n)
		return series, err
	}
	// ReleaseSeries may give this block back, so the Counter must not keep it.
	own, err := c.store.reserve(ctx, s, block{}, highest, n)
	if err != nil {
		return series, err
	}
	series.First = own.used + 1
	if own.used == series.raisedTo { // nobody has reserved keys in between
		series.raisedTo = own.last
	}
	return series, nil
}

// skipTo gives up the keys of the block up to an explicit one.
func (c *Counter) skipTo(ctx context.Context, key uint64) error {
	if err := c.acquire(ctx); err != nil {
		return err
	}
	defer c.release()
	c.block.used = max(c.block.used, min(key, c.block.last))
	return nil
}

// raiseFor raises the stored counter to an explicit key, in a way that ReleaseSeries can undo.
func (c *Counter) raiseFor(ctx context.Context, name string, key uint64) (Series, error) {
	if key == 0 {
		return Series{}, nil
	}
	var was uint64
	err := c.store.Runner.Run(ctx, func(tx *txn.Tx) (err error) {
		was, err = Raise(ctx, tx, name, key)
		return err
	})
	if err != nil || was >= key {
		return Series{}, err
	}
	return Series{raisedFrom: was, raisedTo: key}, nil
}

// ReleaseSeries moves the stored counter back from explicit keys whose records were
// refused, so that a huge one does not use up the auto keys. It leaves a counter that
// anyone has moved since.
func (c *Counter) ReleaseSeries(ctx context.Context, name string, series Series) error {
	if series.raisedTo == 0 {
		return nil
	}
	return c.store.Runner.Run(ctx, func(tx *txn.Tx) error {
		stored, err := Read(ctx, tx, name)
		if err != nil || stored != series.raisedTo {
			return err
		}
		write(tx, name, series.raisedFrom)
		return nil
	})
}

// Value returns the nth key of the series, from 0, in msgpack.
func (s Series) Value(l *entity.Layout, n uint64) []byte {
	kind := l.KeyField.Type.Kind
	if kind.Integer() {
		return msgp.AppendUint64(nil, s.First+n)
	}
	return appendUUID(nil, kind, s.uuid(n))
}

// uuid returns a UUID of version 7 (RFC 9562). The time and a 12-bit counter keep
// the series in order, and the rest cannot be guessed without the seed.
func (s Series) uuid(n uint64) (id uuid.UUID) {
	const (
		perMillisecond = 1 << 12
		version        = 0x7000
		variant        = 0x80
	)
	milliseconds := uint64(s.Time) + n/perMillisecond
	binary.BigEndian.PutUint64(id[:], milliseconds<<16|version|n%perMillisecond)
	random := sha256.Sum256(binary.BigEndian.AppendUint64([]byte(s.Seed), n))
	copy(id[8:], random[:])
	id[8] = variant | id[8]>>2
	return id
}
