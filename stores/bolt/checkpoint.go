package bolt

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kvmap/kvmap/internal/boltlimits"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/bolt/internal/memtable"
	"github.com/kvmap/kvmap/stores/bolt/internal/wal"
)

var limits = &boltlimits.Current

// checkpointer holds the tables, and moves the frozen one into the file. Its methods are for
// the engine's writer, and the checkpoint that it starts runs on a goroutine of its own.
type checkpointer struct {
	file    *file
	tables  atomic.Pointer[tables] // changed only under mu
	reports stores.Background

	mu        sync.Mutex
	advanced  *sync.Cond   // signals each step of a checkpoint, and its end
	frozenEnd wal.Position // after the frozen table's last commit
	running   bool
	progress  float64 // of the running checkpoint, from 0 to 1
	err       error   // of the last checkpoint
}

func newCheckpointer(f *file) *checkpointer {
	c := &checkpointer{file: f}
	c.advanced = sync.NewCond(&c.mu)
	c.tables.Store(&tables{})
	return c
}

// setActive follows a commit to the log.
func (c *checkpointer) setActive(active *memtable.Table) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tables.Store(&tables{active: active, frozen: c.tables.Load().frozen})
}

// freeze makes the active table, whose commits go up to end, the frozen one. It reports
// false if there is nothing to freeze, or the table before it is still frozen.
func (c *checkpointer) freeze(end wal.Position) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	current := c.tables.Load()
	if current.active == nil || current.frozen != nil {
		return false
	}
	c.tables.Store(&tables{frozen: current.active})
	c.frozenEnd = end
	return true
}

// start begins a checkpoint of the frozen table, unless there is none or one is running.
func (c *checkpointer) start() {
	c.mu.Lock()
	defer c.mu.Unlock()
	frozen := c.tables.Load().frozen
	if c.running || frozen == nil {
		return
	}
	c.running = true
	c.progress = 0
	end := c.frozenEnd
	go func() {
		began := time.Now()
		err := c.run(frozen, end)
		c.report(frozen, began, err)
		c.finish(err)
	}()
}

func (c *checkpointer) report(table *memtable.Table, began time.Time, err error) {
	if err == nil {
		c.reports.Report(stores.Activity{Op: "checkpoint", Start: began, Entries: table.Writes()})
		return
	}
	c.reports.Fail("checkpoint", "commits could not be moved from the log into the bbolt file. They are safe in the log, "+
		"and writes fail until this succeeds", fmt.Errorf("%s: %w", c.file.db.Path(), err))
}

// run writes a table in several transactions. That is safe because reads see the table on top of
// the file until the end, and only then is recovery told to leave out the table's commits.
func (c *checkpointer) run(table *memtable.Table, end wal.Position) error {
	return c.file.writeTable(table, marker{needsLog: true, Position: end}, func(progress float64) {
		c.file.publisher.Refresh() // so that the pages which this step freed can be used again
		c.setProgress(progress)
	})
}

func (c *checkpointer) setProgress(progress float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.progress = progress
	c.advanced.Broadcast()
}

func (c *checkpointer) finish(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.tables.Store(&tables{active: c.tables.Load().active})
		c.file.publisher.Refresh() // which frees the frozen table
	}
	c.err = err
	c.running = false
	c.advanced.Broadcast()
}

// throttle waits while an active table of this size is too far ahead of the running checkpoint.
// The table may take half of its limit at once, and the rest in step with the checkpoint's
// progress, so writers wait for one step at a time. It returns the error of the last checkpoint.
func (c *checkpointer) throttle(size int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.running && float64(size) > float64(limits.MaxTable)*(1+c.progress)/2 {
		c.advanced.Wait()
	}
	return c.err
}

// wait returns the outcome of the running checkpoint, or of the last one.
func (c *checkpointer) wait() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.running {
		c.advanced.Wait()
	}
	return c.err
}

// hasFailed reports whether the last checkpoint that ended did so with an error.
func (c *checkpointer) hasFailed() bool { return c.throttle(0) != nil }
