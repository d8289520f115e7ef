package bolt

import (
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/bolt/internal/memtable"
	"github.com/kvmap/kvmap/stores/bolt/internal/pages"
)

// txn is an [embedded.Txn]. It writes to an active table of its own, which nobody
// else sees until the engine has made the writes durable.
type txn struct {
	layeredCursor
	checker *pages.WriteChecker

	batches [][]byte
	size    int // of the batches
	writes  int // in them
	dropped []string
}

func (t *txn) Apply(writes []*stores.Write) error {
	if len(writes) == 0 {
		return nil
	}
	// A write to a damaged page must fail now. Once it is logged, it would fail every checkpoint.
	t.checker.BeforeLogging(writes)
	batch := memtable.Encode(writes)
	t.batches = append(t.batches, batch)
	t.size += len(batch)
	t.writes += len(writes)
	t.active = t.active.With(batch)
	return nil
}

// Drop only notes the spaces, since it is the last call of its transaction.
func (t *txn) Drop(spaces ...string) error {
	for _, space := range spaces {
		if t.hadPut(space) || t.file.tx.Bucket([]byte(space)) != nil {
			t.dropped = append(t.dropped, space)
		}
	}
	return nil
}

func (t *txn) isEmpty() bool { return len(t.batches) == 0 && len(t.dropped) == 0 }

// ownTable returns a table with the transaction's writes and no others.
func (t *txn) ownTable() *memtable.Table {
	if t.active.Writes() == t.writes {
		return t.active
	}
	var own *memtable.Table
	for _, batch := range t.batches {
		own = own.With(batch)
	}
	return own
}

// writeTo makes the transaction's own changes in the file.
func (t *txn) writeTo(w *fileWriter) error {
	w.hasNewCommits = true
	if err := w.write(newUnwritten(t.ownTable())); err != nil {
		return err
	}
	for _, space := range t.dropped {
		if err := w.drop(space); err != nil {
			return err
		}
	}
	return nil
}
