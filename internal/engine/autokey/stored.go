package autokey

import (
	"context"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

var counterSealer = record.NewSealer(catalog.CounterSpace)

// Read returns an entity's stored counter, which is 0 if it has none.
func Read(ctx context.Context, tx *txn.Tx, name string) (uint64, error) {
	e, found, err := tx.GetOne(ctx, catalog.CounterSpace, catalog.Key(name))
	if err != nil || !found {
		return 0, err
	}
	rec, err := counterSealer.Open(e.Key, e.Value)
	if err != nil {
		return 0, errs.New(errs.ErrCorrupt, "in the counter of auto keys, %w", err)
	}
	// A counter that does not decode counts as none, and the next reservation
	// starts above the highest key that has a record.
	highest, _, _ := msgp.ReadUint64Bytes(rec.Payload)
	return highest, nil
}

func write(tx *txn.Tx, name string, highest uint64) {
	key := catalog.Key(name)
	rec := record.Record{Codec: record.Msgpack, Payload: msgp.AppendUint64(nil, highest)}
	tx.Put(catalog.CounterSpace, key, counterSealer.Append(nil, key, rec), 0)
}

// Raise raises an entity's stored counter, and returns what it was. It never lowers
// one, since processes may hold keys below it.
func Raise(ctx context.Context, tx *txn.Tx, name string, highest uint64) (was uint64, _ error) {
	was, err := Read(ctx, tx, name)
	if err != nil {
		return 0, err
	}
	if highest > was {
		write(tx, name, highest)
	}
	return was, nil
}

// Store is where a DB's counters and records are.
type Store struct {
	Runner  *txn.Runner
	Records txn.Reader
	Ordered bool
}

// Stored is Read in a transaction of its own.
func (st Store) Stored(ctx context.Context, name string) (highest uint64, _ error) {
	err := st.Runner.Run(ctx, func(tx *txn.Tx) (err error) {
		highest, err = Read(ctx, tx, name)
		return err
	})
	return highest, err
}

// Highest returns the highest auto key of an entity that is used or reserved.
func (st Store) Highest(ctx context.Context, l *entity.Layout) (uint64, error) {
	if !Counts(l) {
		return 0, nil
	}
	stored, err := st.Stored(ctx, l.Name)
	if err != nil {
		return 0, err
	}
	last, err := st.lastKey(ctx, l, stored)
	return max(stored, last), err
}

// lastKey returns the highest counted key that has a record. Without order that takes
// a scan of them all, which is made only while the entity has no stored counter.
func (st Store) lastKey(ctx context.Context, l *entity.Layout, stored uint64) (last uint64, _ error) {
	if st.Ordered {
		end := tuple.AppendUint(nil, lastCounted(l)+1)
		highest := []stores.Range{{Space: l.Name, End: end, Reverse: true, Limit: 1}}
		_, err := st.Records.Scan(ctx, highest, func(_ int, e stores.Entry) (bool, error) {
			last = Number(e.Key)
			return false, nil
		})
		return last, err
	}
	if stored > 0 {
		return 0, nil
	}
	err := txn.Each(ctx, st.Records, stores.Range{Space: l.Name}, func(e stores.Entry) error {
		last = max(last, Counted(l, e.Key))
		return nil
	})
	return last, err
}
