package txn

import (
	"sync"

	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/stores"
)

// buffers are the lists that a run leaves to a later one. Tx hands out nothing that points
// into them, so a goroutine that outlives a run cannot see another's data.
type buffers struct {
	undoLog []undoRecord
	appends []stores.Append
	tracked []trackedKey
	// request is the keys of a read from the store, and requested has the state of each.
	request   []stores.Key
	requested []*keyState
	// batch is the commit, and checked has the state of each single key that it checks.
	batch   stores.Batch
	checked []*keyState
}

var bufferPool = sync.Pool{New: func() any { return new(buffers) }}

// buffers returns the run's buffers, which it takes on first use. The caller holds mu.
func (tx *Tx) buffers() *buffers {
	if tx.borrowed == nil {
		tx.borrowed = bufferPool.Get().(*buffers)
	}
	return tx.borrowed
}

// releaseBuffers is called when the run has ended, and its batch is no longer needed.
func (tx *Tx) releaseBuffers() {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	b := tx.borrowed
	if b == nil {
		return
	}
	tx.borrowed = nil
	b.undoLog = mem.Recycle(b.undoLog)
	b.appends = mem.Recycle(b.appends)
	b.tracked = mem.Recycle(b.tracked)
	b.emptyBatch()
	bufferPool.Put(b)
}

func (b *buffers) emptyRequest() {
	b.request = mem.Recycle(b.request)
	b.requested = mem.Recycle(b.requested)
}

func (b *buffers) emptyBatch() {
	b.batch.Checks = mem.Recycle(b.batch.Checks)
	b.batch.Writes = mem.Recycle(b.batch.Writes)
	b.batch.Appends = nil
	b.checked = mem.Recycle(b.checked)
}
