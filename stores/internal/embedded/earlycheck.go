package embedded

import (
	"context"
	"hash/maphash"
	"slices"
	"sync/atomic"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/check"
)

// A commit that has to wait for others makes its checks early, on the published snapshot.
// The writer repeats them only if one of their keys may have been written since. That takes
// the lookups off the one writer, and lets them overlap the sync before them. Concurrent
// inserts on Pebble, where a lookup is slow, are about a quarter faster for it.

const (
	writeHistorySlots = 1 << 14
	// maxEarlyChecks leaves out large commits, one of whose keys nearly always
	// shares a slot with a recent write.
	maxEarlyChecks = 32
	// maxRecordedWrites is the size above which a commit counts as having written every key.
	maxRecordedWrites = writeHistorySlots / 16
)

// checkEarly makes a commit's checks on the published snapshot, unless they are of a kind
// that the write history cannot follow. If one fails, that is the commit's outcome.
func (s *Store) checkEarly(ctx context.Context, c *commit) error {
	isRange := func(c stores.Check) bool { return c.Kind == stores.RangeUnchanged }
	if len(c.checks) == 0 || len(c.checks) > maxEarlyChecks || slices.ContainsFunc(c.checks, isRange) {
		return nil
	}
	c.checkedAt = s.history.published.Load()
	return s.read(ctx, func(r *reader) error {
		if err := check.All(&r.view, c.checks); err != nil {
			return err
		}
		// The clock is set only if an entry has an expiry. That entry can vanish without a
		// write, so the writer must check again.
		c.checkedEarly = r.clock == 0
		return nil
	})
}

// writeHistory tells whether a key may have been written since some transaction.
// Transactions are numbered from 1. Only published may be used without holding Store.writer.
type writeHistory struct {
	// published is the last transaction that new reads are sure to see.
	published atomic.Uint64

	// lastWrite has, by the hash of a key, the last transaction that may have written it.
	// It is nil until commits first overlap.
	lastWrite []uint64
	seed      maphash.Seed
	// lastUnrecorded is the last transaction whose writes are not in lastWrite.
	lastUnrecorded uint64
}

func (h *writeHistory) slot(space string, key []byte) *uint64 {
	hash := maphash.String(h.seed, space) + maphash.Bytes(h.seed, key)
	return &h.lastWrite[hash%writeHistorySlots]
}

// checksStillHold reports whether a commit was checked early, and none of its checks' keys has been written since.
func (h *writeHistory) checksStillHold(c *commit) bool {
	if !c.checkedEarly {
		return false
	}
	if h.lastWrite == nil {
		h.lastWrite = make([]uint64, writeHistorySlots)
		h.seed = maphash.MakeSeed()
		h.recordAllKeys()
	}
	if h.lastUnrecorded > c.checkedAt {
		return false
	}
	for i := range c.checks {
		if *h.slot(c.checks[i].Space, c.checks[i].Key) > c.checkedAt {
			return false
		}
	}
	return true
}

// record notes writes of the transaction under way.
func (h *writeHistory) record(writes []*stores.Write) {
	if h.lastWrite == nil || len(writes) > maxRecordedWrites {
		h.recordAllKeys()
		return
	}
	current := h.published.Load() + 1
	for _, w := range writes {
		*h.slot(w.Space, w.Key) = current
	}
}

// recordAllKeys notes that the transaction under way may write any key.
func (h *writeHistory) recordAllKeys() { h.lastUnrecorded = h.published.Load() + 1 }
