package autokey

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/txn"
)

// The sizes of a block. They double, so that a short run of a program leaves a small
// gap and a long one seldom reserves.
const (
	firstBlock = 32
	lastBlock  = 1 << 16
)

// Counter gives out one entity's integer keys, from blocks that it reserves in the
// store. A reservation is a commit of its own, so transactions do not contend for it.
type Counter struct {
	store Store
	// lock is a mutex that a context can stop waiting for. It guards block.
	lock  chan struct{}
	block block
	// owed is an explicit key that the stored counter may not have passed yet.
	owed atomic.Uint64
}

// block is the keys above used, up to last, which this process may give out.
type block struct {
	used uint64
	last uint64
	// spare is how many more keys were reserved than were needed.
	spare uint64
}

// NewCounter returns a Counter with no block yet.
func NewCounter(store Store) *Counter { return &Counter{store: store, lock: make(chan struct{}, 1)} }

func (c *Counter) acquire(ctx context.Context) error {
	select {
	case c.lock <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Counter) release() { <-c.lock }

// take moves the counter past a key, and returns the first of n keys in a row.
func (c *Counter) take(ctx context.Context, s *entity.Schema, past, n uint64) (first uint64, _ error) {
	if err := c.acquire(ctx); err != nil {
		return 0, err
	}
	defer c.release()
	past = max(past, c.owed.Load())
	if past > c.block.last || n > c.block.last-max(c.block.used, past) {
		next, err := c.store.reserve(ctx, s, c.block, past, n)
		if err != nil {
			return 0, err
		}
		c.block = next
	}
	first = max(c.block.used, past) + 1
	c.block.used = first - 1 + n
	return first, nil
}

// Take returns the first of n keys in a row, above past, among which are none of the
// explicit keys of the same write. That write may yet be refused, so the counter
// passes only the explicit keys that are in the way. Take sorts them.
func (c *Counter) Take(ctx context.Context, s *entity.Schema, n, past uint64, explicit []uint64) (uint64, error) {
	slices.Sort(explicit)
	for {
		first, err := c.take(ctx, s, past, n)
		if err != nil {
			return 0, err
		}
		past = endOfCluster(explicit, first-1, n+firstBlock)
		if past < first {
			return first, nil
		}
	}
}

// endOfCluster follows sorted keys from start while each is at most gap above the
// one before, and returns where that ends.
func endOfCluster(keys []uint64, start, gap uint64) uint64 {
	last := start
	for _, key := range keys {
		if key > last && key-last <= gap {
			last = key
		}
	}
	return last
}

// Abandon gives up the block, some of whose keys another process has used explicitly.
func (c *Counter) Abandon(ctx context.Context) error {
	if err := c.acquire(ctx); err != nil {
		return err
	}
	defer c.release()
	c.block.used = c.block.last
	return nil
}

// reserve returns the block that follows one, with at least n keys above past.
func (st Store) reserve(ctx context.Context, s *entity.Schema, before block, past, n uint64) (block, error) {
	_, greatest := s.KeyField.Type.Kind.Range()
	next := block{spare: min(max(2*before.spare, firstBlock), lastBlock, greatest/1024)}
	err := st.Runner.Run(ctx, func(tx *txn.Tx) error {
		stored, err := Read(ctx, tx, s.Name)
		if err != nil {
			return err
		}
		if n == 0 && past <= stored {
			next.used = stored
			next.last = stored
			return nil
		}
		// Records may have been written before the key was tagged auto.
		lastKey, err := st.lastKey(ctx, s.Layout, stored)
		if err != nil {
			return err
		}
		next.used = max(stored, past, lastKey)
		if stored == before.last { // the new block adjoins the old, so the rest of that is kept
			next.used = max(before.used, past, lastKey)
		}
		if n > greatest-min(next.used, greatest) {
			return ErrExhausted(s)
		}
		next.last = max(next.used+n+min(next.spare, greatest-next.used-n), stored)
		write(tx, s.Name, next.last)
		return nil
	})
	if errors.Is(err, errs.ErrUnknownOutcome) {
		return block{}, errs.New(errs.ErrUnavailable, "reserving keys: %v", err) // the caller's own write has certainly not happened
	}
	return next, err
}
