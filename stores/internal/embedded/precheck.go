package embedded

import (
	"context"
	"hash/maphash"
	"slices"
	"sync/atomic"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/check"
)

// history lets a commit that has to wait make its checks meanwhile, on the
// published snapshot. The writer repeats them only if one of their keys may have
// been written since, so the lookups overlap the sync before them.
//
// It belongs to the writer, but for published and committing.
type history struct {
	// published counts the transactions that new reads are sure to see.
	published  atomic.Uint64
	committing atomic.Int32

	// written has, by the hash of a key, the last transaction that may have
	// written it. It is made when commits first overlap, and knows nothing of
	// the transactions up to unknown.
	written []uint64
	unknown uint64
	seed    maphash.Seed
}

const (
	historySize = 1 << 14
	// maxPrechecks leaves out large commits, one of whose keys nearly always
	// shares a hash with a recent write.
	maxPrechecks = 32
)

// precheck makes a commit's checks, if other commits are under way.
func (s *Store) precheck(ctx context.Context, c *commit, others bool) error {
	isRange := func(c stores.Check) bool { return c.Kind == stores.RangeUnchanged }
	if !others || len(c.checks) == 0 || len(c.checks) > maxPrechecks || slices.ContainsFunc(c.checks, isRange) {
		return nil
	}
	c.checkedAt = s.history.published.Load()
	return s.read(ctx, func(r *reader) error {
		err := check.All(&r.view, c.checks)
		c.checked = r.clock == 0 // otherwise an entry may expire without a write
		return err
	})
}

func (h *history) slot(space string, key []byte) *uint64 {
	return &h.written[(maphash.String(h.seed, space)+maphash.Bytes(h.seed, key))%historySize]
}

// vouches reports whether the checks that a commit has made still hold.
func (h *history) vouches(c *commit) bool {
	if c.checked && h.written == nil {
		h.written = make([]uint64, historySize)
		h.seed = maphash.MakeSeed()
		h.forget()
	}
	return c.checked && h.unknown <= c.checkedAt &&
		!slices.ContainsFunc(c.checks, func(k stores.Check) bool { return *h.slot(k.Space, k.Key) > c.checkedAt })
}

// note records writes of the transaction under way.
func (h *history) note(writes []*stores.Write) {
	if h.written == nil || len(writes) > historySize/16 {
		h.forget()
		return
	}
	current := h.published.Load() + 1
	for _, w := range writes {
		*h.slot(w.Space, w.Key) = current
	}
}

// forget records that the transaction under way may write any key.
func (h *history) forget() { h.unknown = h.published.Load() + 1 }
