package engine

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// counter hands out an entity's integer keys from blocks that it reserves in the
// store. A reservation is a commit of its own, so transactions do not contend
// for it.
type counter struct {
	lock chan struct{}
	// The keys above used, up to reserved, are this process's to give.
	used, reserved uint64
	block          uint64
	// owed is an explicit key that the stored counter may not have passed.
	owed atomic.Uint64
}

// The sizes of a block. They double, so that a short run leaves a small gap and
// a long one seldom reserves.
const firstBlock, lastBlock = 32, 1 << 16

func (c *counter) acquire(ctx context.Context) error {
	select {
	case c.lock <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// take moves the counter past an explicit key, and returns the first of n keys.
func (c *counter) take(ctx context.Context, db *DB, f *fit, past, n uint64) (first uint64, err error) {
	if err := c.acquire(ctx); err != nil {
		return 0, err
	}
	defer func() { <-c.lock }()
	past = max(past, c.owed.Load())
	if past > c.reserved || n > c.reserved-max(c.used, past) {
		if err := c.reserve(ctx, db, f, past, n); err != nil {
			return 0, err
		}
	}
	first = max(c.used, past) + 1
	c.used = first - 1 + n
	return first, nil
}

// pass moves the counter past an explicit key: now or, failing that, at the next take.
func (c *counter) pass(ctx context.Context, db *DB, f *fit, key uint64) {
	if _, err := c.take(ctx, db, f, key, 0); err == nil {
		return
	}
	for owed := c.owed.Load(); owed < key; owed = c.owed.Load() {
		c.owed.CompareAndSwap(owed, key)
	}
}

// withhold keeps an explicit key that lies in the block from being given to
// another write, which its own would then replace.
func (c *counter) withhold(ctx context.Context, key uint64) error {
	if err := c.acquire(ctx); err != nil {
		return err
	}
	if key <= c.reserved {
		c.used = max(c.used, key)
	}
	<-c.lock
	return nil
}

// abandon gives up the block, some of whose keys are taken, and asks for a retry.
func (c *counter) abandon(ctx context.Context) error {
	if err := c.acquire(ctx); err != nil {
		return err
	}
	c.used = c.reserved
	<-c.lock
	return errKeyTaken
}

var counterSealer = record.NewSealer(catalog.CounterSpace)

func (c *counter) reserve(ctx context.Context, db *DB, f *fit, past, n uint64) error {
	_, greatest := f.key.Type.Kind.Range()
	block := min(max(2*c.block, firstBlock), lastBlock, greatest/1024)
	var used, reserved uint64
	exhausted := false
	err := db.runner.Run(ctx, func(tx *txn.Tx) error {
		stored, err := readCounter(ctx, tx, f.Name)
		used = stored
		reserved = stored
		if err != nil || n == 0 && past <= stored {
			return err
		}
		last, err := db.lastKey(ctx, f, stored == 0) // written before the key was auto, perhaps
		used = max(stored, past, last)
		if stored == c.reserved {
			used = max(c.used, past, last) // the new block adjoins the old
		}
		exhausted = n > greatest-min(used, greatest)
		if err != nil || exhausted {
			return err
		}
		reserved = max(used+n+min(block, greatest-used-n), stored)
		writeCounter(tx, f.Name, reserved)
		return nil
	})
	switch {
	case errors.Is(err, errs.ErrUnknownOutcome): // that of the reservation, not of the caller's write
		return fmt.Errorf("reserving keys: %v", err) //nolint:errorlint // see above
	case err != nil:
		return err
	case exhausted:
		return errs.InField(f.goName(f.Key), errs.New(errs.ErrTooLarge, "no %s key is left: widen the field", f.key.Type))
	}
	c.used = used
	c.reserved = reserved
	c.block = block
	return nil
}

// lastKey returns the highest counted key that has a record. Without order that
// takes a scan of them all, which only the entity's first reservation makes.
func (db *DB) lastKey(ctx context.Context, f *fit, first bool) (last uint64, err error) {
	if db.caps.Ordered {
		end := tuple.AppendUint(nil, f.lastCountedKey()+1)
		_, err = db.store.Scan(ctx, []stores.Range{{Space: f.Name, End: end, Reverse: true, Limit: 1}}, func(_ int, e stores.Entry) (bool, error) {
			last = positive(e.Key)
			return false, nil
		})
	} else if first {
		err = txn.Each(ctx, db.store, stores.Range{Space: f.Name}, func(e stores.Entry) error {
			last = max(last, f.countedKey(e.Key))
			return nil
		})
	}
	return last, err
}

// readCounter returns the highest auto key that is reserved for an entity.
func readCounter(ctx context.Context, tx *txn.Tx, entity string) (uint64, error) {
	e, found, err := tx.One(ctx, catalog.CounterSpace, catalog.Key(entity))
	if !found {
		return 0, err
	}
	rec, err := counterSealer.Open(e.Key, e.Value)
	if err != nil {
		return 0, errs.New(errs.ErrCorrupt, "in the counter of auto keys, %w", err)
	}
	highest, _ := number(rec.Payload)
	return highest, nil
}

// writeCounter sets what readCounter returns.
func writeCounter(tx *txn.Tx, entity string, highest uint64) {
	key := catalog.Key(entity)
	tx.Put(catalog.CounterSpace, key, counterSealer.Append(nil, key, record.Record{Codec: record.Msgpack, Payload: msgp.AppendUint64(nil, highest)}), 0)
}
