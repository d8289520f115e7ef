package autokey

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/entity"
)

// Explicit has, for each counter, the highest key that a write chose for itself.
// The counters pass those only after the commit, since raising one is a commit of
// its own, which a refusal of the write could not undo. A value never changes.
type Explicit []explicitKey

type explicitKey struct {
	counter *Counter
	schema  *entity.Schema
	number  uint64
}

// Highest returns the key for a counter, or 0.
func (keys Explicit) Highest(c *Counter) uint64 {
	for _, key := range keys {
		if key.counter == c {
			return key.number
		}
	}
	return 0
}

// With returns the keys together with an encoded one.
func (keys Explicit) With(c *Counter, s *entity.Schema, key []byte) Explicit {
	return keys.with(explicitKey{counter: c, schema: s, number: Counted(s.Layout, key)})
}

func (keys Explicit) with(key explicitKey) Explicit {
	if key.number <= keys.Highest(key.counter) {
		return keys
	}
	others := slices.DeleteFunc(slices.Clone(keys), func(other explicitKey) bool { return other.counter == key.counter })
	return append(others, key)
}

// Union returns the keys together with others.
func (keys Explicit) Union(others Explicit) Explicit {
	for _, key := range others {
		keys = keys.with(key)
	}
	return keys
}

// Withhold keeps the keys that lie in a counter's block from being given to another
// write before the commit, which would then replace that write's record.
func (keys Explicit) Withhold(ctx context.Context) error {
	for _, key := range keys {
		c := key.counter
		if err := c.acquire(ctx); err != nil {
			return err
		}
		if key.number <= c.block.last {
			c.block.used = max(c.block.used, key.number)
		}
		c.release()
	}
	return nil
}

// RaiseCounters is called once the keys' records are, or may be, committed. A failure
// does not fail that write: the counter's next reservation makes up for it.
func (keys Explicit) RaiseCounters(ctx context.Context) {
	for _, key := range keys {
		if _, err := key.counter.take(ctx, key.schema, key.number, 0); err != nil {
			key.counter.owe(key.number)
		}
	}
}

func (c *Counter) owe(number uint64) {
	for owed := c.owed.Load(); owed < number; owed = c.owed.Load() {
		c.owed.CompareAndSwap(owed, number)
	}
}
