package pebble

import (
	"errors"
	"maps"

	"github.com/cockroachdb/pebble/v2"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/expiry"
)

// txn gathers writes in one batch. Reading a batch needs an index of it, which a
// lone commit never pays for: it does its reads first.
type txn struct {
	cursor
	db    *pebble.DB
	batch *pebble.Batch
}

func (t *txn) Find(space string, key []byte) ([]byte, bool) {
	t.readOwnWrites()
	return t.cursor.Find(space, key)
}

func (t *txn) Seek(space string, start, end []byte, reverse bool) (key, stored []byte) {
	t.readOwnWrites()
	return t.cursor.Seek(space, start, end, reverse)
}

func (t *txn) readOwnWrites() {
	if t.batch.Empty() || t.batch.Indexed() {
		return
	}
	indexed := t.db.NewIndexedBatch()
	// Apply refuses only a malformed batch.
	if err := errors.Join(indexed.Apply(t.batch, nil), t.batch.Close()); err != nil {
		panic(err)
	}
	t.batch, t.from = indexed, indexed
}

func (t *txn) Apply(writes []*stores.Write) error {
	var space string
	var prefix []byte
	for _, w := range writes {
		if w.Space != space {
			space, prefix = w.Space, t.spaces[w.Space]
		}
		if prefix == nil {
			if w.Delete {
				continue
			}
			prefix = t.spaces.unusedPrefix()
			t.spaces = maps.Clone(t.spaces)
			t.spaces[space] = prefix
			if err := t.batch.Set(tableKey(space), prefix, nil); err != nil {
				return err
			}
		}
		if err := t.write(prefix, w); err != nil {
			return err
		}
	}
	return nil
}

func (t *txn) write(prefix []byte, w *stores.Write) error {
	var op *pebble.DeferredBatchOp
	if size := len(prefix) + len(w.Key); w.Delete {
		op = t.batch.DeleteDeferred(size)
	} else {
		op = t.batch.SetDeferred(size, expiry.StoredSize(w.Value, w.Expires))
		expiry.Append(op.Value[:0], w.Value, w.Expires)
	}
	copy(op.Key[copy(op.Key, prefix):], w.Key)
	return op.Finish()
}

func (t *txn) Drop(spaces ...string) error {
	for _, space := range spaces {
		prefix, known := t.spaces[space]
		if !known {
			continue
		}
		if err := errors.Join(t.batch.DeleteRange(prefix, appendLimit(nil, prefix), nil), t.batch.Delete(tableKey(space), nil)); err != nil {
			return err
		}
		t.spaces = maps.Clone(t.spaces)
		delete(t.spaces, space)
	}
	return nil
}
