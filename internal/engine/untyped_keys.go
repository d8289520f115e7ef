package engine

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/google/uuid"
	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/txn"
)

// AutoKeys is a reserved series of keys. The same value always gives the same
// keys, so a load that is repeated finds the records that it wrote before.
type AutoKeys struct {
	// First begins a series of integers.
	First uint64 `json:"first,omitempty"`
	// Time, in Unix milliseconds, and Seed give a series of UUIDs.
	Time int64  `json:"time,omitempty"`
	Seed string `json:"seed,omitempty"`

	// The counter was raised from and to these for explicit keys, if to is not 0.
	from, to uint64
}

// ReserveKeys moves the counter past the tallied keys, and reserves a key for
// each document that has none.
func (u *Untyped) ReserveKeys(ctx context.Context, t Tally) (AutoKeys, error) {
	if !u.Auto {
		return AutoKeys{}, nil
	}
	if !u.KeyType().Kind.Integer() {
		return AutoKeys{Time: time.Now().UnixMilli(), Seed: rand.Text()}, nil
	}
	keys, err := u.passKey(ctx, t.Highest)
	if err != nil || t.Keyless == 0 {
		return keys, errs.InRecord(u.Name, nil, err)
	}
	db := u.binding.db
	if keys.to == 0 {
		keys.First, err = u.binding.table.counter.take(ctx, db, u.fit, t.Highest, t.Keyless)
		return keys, errs.InRecord(u.Name, nil, err)
	}
	// The block may be released, so the process's own counter must not hold it.
	var block counter
	if err := block.reserve(ctx, db, u.fit, t.Highest, t.Keyless); err != nil {
		return keys, errs.InRecord(u.Name, nil, err)
	}
	keys.First = block.used + 1
	if block.used == keys.to { // nobody has reserved keys in between
		keys.to = block.reserved
	}
	return keys, nil
}

// passKey raises the stored counter to an explicit key, in a way that ReleaseKeys can undo.
func (u *Untyped) passKey(ctx context.Context, key uint64) (keys AutoKeys, err error) {
	if key == 0 {
		return keys, nil
	}
	err = u.binding.db.runner.Run(ctx, func(tx *txn.Tx) error {
		keys = AutoKeys{}
		stored, err := readCounter(ctx, tx, u.Name)
		if err != nil || stored >= key {
			return err
		}
		keys = AutoKeys{from: stored, to: key}
		writeCounter(tx, u.Name, key)
		return nil
	})
	return keys, err
}

// ReleaseKeys moves the counter back from explicit keys whose records were
// refused, so that a huge one does not use up the auto keys. It leaves a counter
// that anyone has moved since.
func (u *Untyped) ReleaseKeys(ctx context.Context, keys AutoKeys) error {
	if keys.to == 0 {
		return nil
	}
	return u.binding.db.runner.Run(ctx, func(tx *txn.Tx) error {
		stored, err := readCounter(ctx, tx, u.Name)
		if err != nil || stored != keys.to {
			return err
		}
		writeCounter(tx, u.Name, keys.from)
		return nil
	})
}

// value returns the nth key, from 0, in msgpack.
func (k AutoKeys) value(kind shape.Kind, n uint64) []byte {
	if kind.Integer() {
		return msgp.AppendUint64(nil, k.First+n)
	}
	id := k.uuid(n)
	if kind == shape.String {
		return msgp.AppendString(nil, id.String())
	}
	return msgp.AppendBytes(nil, id[:])
}

// uuid returns a UUID of version 7 (RFC 9562). The time and a 12-bit counter keep
// the series in order, and the rest cannot be guessed without the seed.
func (k AutoKeys) uuid(n uint64) (id uuid.UUID) {
	const perMillisecond, version, variant = 1 << 12, 0x7000, 0x80
	milliseconds := uint64(k.Time) + n/perMillisecond
	binary.BigEndian.PutUint64(id[:], milliseconds<<16|version|n%perMillisecond)
	random := sha256.Sum256(binary.BigEndian.AppendUint64([]byte(k.Seed), n))
	copy(id[8:], random[:])
	id[8] = variant | id[8]>>2
	return id
}

// withAutoKey gives a document the nth of some keys.
func (f *fit) withAutoKey(document []byte, keys AutoKeys, n uint64) (d Document, err error) {
	d.Value, err = f.key.Edit(nil, document, func([]byte) ([]byte, error) { return keys.value(f.key.Type.Kind, n), nil })
	if err != nil {
		return d, err
	}
	d.Key, err = f.key.AppendTuple(nil, d.Value)
	return d, err
}
