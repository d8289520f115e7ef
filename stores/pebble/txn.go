package pebble

import (
	"bytes"
	"errors"
	"maps"

	"github.com/cockroachdb/pebble/v2"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

// txn is an [embedded.Txn] that gathers its writes in one batch. Reading a batch needs an
// index of it, which a lone commit never pays for: it does its reads first.
type txn struct {
	cursor
	db    *pebble.DB
	batch *pebble.Batch

	highestKeys map[string][]byte // the engine's
	// cached is the first small entry found. The commits of a group mostly check the
	// same one, which says that their schema is current.
	cached cachedEntry
}

type cachedEntry struct {
	space       string // empty if there is none
	key, stored []byte
}

// maxCached is the most bytes in the key and value of txn.cached.
const maxCached = 256

func (t *txn) Find(space string, key []byte) ([]byte, bool) {
	if space == t.cached.space && bytes.Equal(key, t.cached.key) {
		return t.cached.stored, true
	}
	if t.aboveAllKeys(space, key) {
		return nil, false
	}
	t.readOwnWrites()
	stored, found := t.cursor.Find(space, key)
	if found && t.cached.space == "" && len(key)+len(stored) <= maxCached {
		t.cached = cachedEntry{space: space, key: bytes.Clone(key), stored: bytes.Clone(stored)}
	}
	return stored, found
}

// aboveAllKeys reports whether key is known to sort after every key of the space, and so is absent.
func (t *txn) aboveAllKeys(space string, key []byte) bool {
	highest, known := t.highestKeys[space]
	if !known && t.prefixes[space] != nil {
		// highestKeys outlasts this transaction, so it must not rest on writes that may never be committed.
		if !t.batch.Empty() {
			return false
		}
		last, _ := t.cursor.Seek(space, nil, nil, true)
		if t.err != nil {
			return false
		}
		highest = bytes.Clone(last)
		t.highestKeys[space] = highest
	}
	return bytes.Compare(key, highest) > 0
}

func (t *txn) Seek(space string, start, end []byte, reverse bool) (key, stored []byte) {
	t.readOwnWrites()
	return t.cursor.Seek(space, start, end, reverse)
}

// readOwnWrites moves the writes so far to an indexed batch, and points the cursor at that.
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
			prefix = t.prefixes[space]
		}
		if i+1 == len(writes) || writes[i+1].Space != space {
			t.noteWrites(space, w.Key)
		}
		if prefix == nil {
			if w.Delete {
				continue
			}
			prefix = t.prefixes.unused()
			if err := t.createSpace(space, prefix); err != nil {
				return err
			}
		}
		if err := t.write(prefix, w); err != nil {
			return err
		}
	}
	return nil
}

func (t *txn) createSpace(space string, prefix []byte) error {
	t.prefixes = maps.Clone(t.prefixes)
	t.prefixes[space] = prefix
	return t.batch.Set(prefixKey(space), prefix, nil)
}

// noteWrites keeps the two shortcuts of Find correct after writes of keys up to highest.
func (t *txn) noteWrites(space string, highest []byte) {
	if space == t.cached.space {
		t.cached = cachedEntry{}
	}
	if old, known := t.highestKeys[space]; known && bytes.Compare(highest, old) > 0 {
		t.highestKeys[space] = append(old[:0], highest...)
	}
}

// write builds the key and value in the batch's own memory, which saves a copy of each.
func (t *txn) write(prefix []byte, w *stores.Write) error {
	keySize := len(prefix) + len(w.Key)
	var op *pebble.DeferredBatchOp
	if w.Delete {
		op = t.batch.DeleteDeferred(keySize)
	} else {
		op = t.batch.SetDeferred(keySize, expiry.StoredSize(w.Value, w.Expires))
		expiry.Append(op.Value[:0], w.Value, w.Expires)
	}
	copy(op.Key, prefix)
	copy(op.Key[len(prefix):], w.Key)
	return op.Finish()
}

func (t *txn) Drop(spaces ...string) error {
	for _, space := range spaces {
		prefix, known := t.prefixes[space]
		if !known {
			continue
		}
		if err := t.batch.DeleteRange(prefix, appendPrefixEnd(nil, prefix), nil); err != nil {
			return err
		}
		if err := t.batch.Delete(prefixKey(space), nil); err != nil {
			return err
		}
		t.prefixes = maps.Clone(t.prefixes)
		delete(t.prefixes, space)
		delete(t.highestKeys, space)
		t.noteWrites(space, nil)
	}
	return nil
}
