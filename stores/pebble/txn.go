package pebble

import (
	"bytes"
	"errors"
	"maps"

	"github.com/cockroachdb/pebble/v2"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

// txn gathers writes in one batch. Reading a batch needs an index of it, which a
// lone commit never pays for: it does its reads first.
type txn struct {
	cursor
	db    *pebble.DB
	batch *pebble.Batch

	ceilings ceilings
	// hit is the first small entry found. The commits of a group mostly check the
	// same one, which says that their schema is current.
	hit stores.Write
}

const maxHit = 256

func (t *txn) Find(space string, key []byte) ([]byte, bool) {
	if space == t.hit.Space && bytes.Equal(key, t.hit.Key) {
		return t.hit.Value, true
	}
	if t.aboveCeiling(space, key) {
		return nil, false
	}
	t.readOwnWrites()
	stored, found := t.cursor.Find(space, key)
	if found && t.hit.Space == "" && len(key)+len(stored) <= maxHit {
		t.hit = stores.Write{Space: space, Key: bytes.Clone(key), Value: bytes.Clone(stored)}
	}
	return stored, found
}

// ceilings holds, for the spaces that the writer has looked in, a key that none
// exceeds. It answers the Absent checks of ascending keys without a lookup.
type ceilings map[string][]byte

func (t *txn) aboveCeiling(space string, key []byte) bool {
	ceiling, known := t.ceilings[space]
	if !known && t.spaces[space] != nil {
		if !t.batch.Empty() { // the last key may be one that this transaction deletes, and then fails to
			return false
		}
		last, _ := t.cursor.Seek(space, nil, nil, true)
		if t.err != nil {
			return false
		}
		ceiling = bytes.Clone(last)
		t.ceilings[space] = ceiling
	}
	return bytes.Compare(key, ceiling) > 0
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
	t.batch = indexed
	t.from = indexed
}

func (t *txn) Apply(writes []*stores.Write) error {
	var space string
	var prefix []byte
	for i, w := range writes {
		if w.Space != space {
			space = w.Space
			prefix = t.spaces[w.Space]
		}
		if i+1 == len(writes) || writes[i+1].Space != space {
			t.wrote(space, w.Key)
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

// wrote keeps the shortcuts of Find true after writes of keys up to highest.
func (t *txn) wrote(space string, highest []byte) {
	if space == t.hit.Space {
		t.hit = stores.Write{}
	}
	if ceiling, known := t.ceilings[space]; known && bytes.Compare(highest, ceiling) > 0 {
		t.ceilings[space] = append(ceiling[:0], highest...)
	}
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
		delete(t.ceilings, space)
		t.wrote(space, nil)
	}
	return nil
}
