package pebble

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/kvmap/kvmap/stores"
)

const (
	// minSkipped is how many dead entries a seek must step over to count as slowed by them.
	minSkipped = 64
	// skippedPerCompaction is how many such steps take about as long as a small compaction.
	skippedPerCompaction = 200_000
)

// tombstoneCleaner compacts the ranges in which seeks keep stepping over deleted entries,
// as at the head of a queue. Pebble itself drops those only once a memtable is full.
type tombstoneCleaner struct {
	db      *pebble.DB
	reports *stores.Background
	skipped atomic.Uint64 // since the last compaction

	mu      sync.Mutex // guards the rest
	closed  bool
	cancel  context.CancelFunc // of the compaction under way, or nil
	running sync.WaitGroup
}

// noteSeek takes the number of entries that a seek stepped over, between start and end.
// A nil cleaner, as of a read-only store, does nothing.
func (t *tombstoneCleaner) noteSeek(skipped uint64, start, end []byte) {
	if t == nil || t.skipped.Add(skipped) < skippedPerCompaction || bytes.Compare(start, end) >= 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed || t.cancel != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	t.cancel = cancel
	from := bytes.Clone(start)
	to := bytes.Clone(end)
	t.running.Go(func() {
		defer cancel()
		t.compact(ctx, from, to)
	})
}

func (t *tombstoneCleaner) compact(ctx context.Context, start, end []byte) {
	// A failure of the disk reaches the next commit, through the file system. Any other costs only speed.
	if err := t.db.Compact(ctx, start, end, false); ctx.Err() == nil {
		reportCompaction(t.reports, "Pebble could not compact deleted entries, so scans step over them", err)
	}
	t.skipped.Store(0)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cancel = nil
}

// close ends the compaction under way. It must come before the database closes.
func (t *tombstoneCleaner) close() {
	if t == nil {
		return
	}
	t.mu.Lock()
	t.closed = true
	if t.cancel != nil {
		t.cancel()
	}
	t.mu.Unlock()
	t.running.Wait()
}

// reportSkipped tells the cleaner of the dead entries between the scan's bound and its first entry.
func (c *cursor) reportSkipped() {
	stats := c.scanIter.Stats()
	skipped := stats.ForwardStepCount[pebble.InternalIterCall] + stats.ReverseStepCount[pebble.InternalIterCall]
	if skipped < minSkipped {
		return
	}
	start := c.key
	end := c.end
	if c.scanIter.Valid() && c.reverse {
		start = c.scanIter.Key()
	} else if c.scanIter.Valid() {
		end = c.scanIter.Key()
	}
	c.cleaner.noteSeek(uint64(skipped), start, end)
}
