package txn

import (
	"context"
	"slices"
	"sync"

	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/stores"
)

// Tx is one run of a transaction. The bytes that it hands out stay valid.
type Tx struct {
	// Reruns counts the runs that were discarded before this one.
	Reruns int

	store stores.Store
	// mu guards what follows. A run is meant for one goroutine at a time, but reads
	// from several must not corrupt it.
	mu     sync.Mutex
	spaces []*spaceState
	// keys are all that the run has touched, in the order of their first use.
	keys []*keyState
	// index is filled only once there are more than maxUnindexedKeys.
	index keyIndex
	// rangeChecks has a check for each range that the run has scanned.
	rangeChecks []stores.Check
	// borrowed is what buffers returns.
	borrowed *buffers
	// changes is what Changes returns.
	changes int
	// wrongPresumption says that a key which was presumed present has been read and
	// found absent. The run cannot commit.
	wrongPresumption bool
	// readErr is the error of the last read from the store that failed.
	readErr error
	// allowsLoneCount is set by AllowLoneCount, until firstCount is.
	allowsLoneCount bool
	firstCount      *firstCount

	// unusedKeys are allocated in bulk, for state to hand out.
	unusedKeys []keyState
	// copies holds the run's keys and values.
	copies mem.Slab
	// inline saves allocations. It is enough to write one record with a few indexes.
	inline struct {
		spaces    [6]spaceState
		spaceList [6]*spaceState
		keys      [6]keyState
		keyList   [6]*keyState
	}
}

// CopyBytes returns a copy of b that lives as long as the run.
func (tx *Tx) CopyBytes(b []byte) []byte {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	return tx.copies.Clone(b)
}

// Get reads keys, from the store only where the run has not seen them yet.
func (tx *Tx) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	var one [1]*keyState
	states, err := tx.load(ctx, one[:0], keys)
	if err != nil {
		return err
	}
	for i, k := range states {
		if !k.live() {
			continue
		}
		if err := visit(i, k.entry()); err != nil {
			return err
		}
	}
	return nil
}

// GetOne is Get for a single key.
func (tx *Tx) GetOne(ctx context.Context, space string, key []byte) (e stores.Entry, found bool, err error) {
	tx.mu.Lock()
	k := tx.state(space, key)
	known := k.known
	tx.mu.Unlock()
	if !known {
		var one [1]*keyState
		if _, err := tx.load(ctx, one[:0], []stores.Key{{Space: space, Bytes: k.key}}); err != nil {
			return stores.Entry{}, false, err
		}
	}
	return k.entry(), k.live(), nil
}

// load appends the state of each key, after reading those that are not known yet.
func (tx *Tx) load(ctx context.Context, states []*keyState, keys []stores.Key) ([]*keyState, error) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	states = slices.Grow(states, len(keys))
	b := tx.buffers()
	defer b.emptyRequest()
	for _, key := range keys {
		k := tx.state(key.Space, key.Bytes)
		states = append(states, k)
		if k.known {
			continue
		}
		k.known = true // set early, to keep a repeated key out of the request
		b.requested = append(b.requested, k)
		b.request = append(b.request, stores.Key{Space: k.space.name, Bytes: k.key, Stamp: true})
	}
	if len(b.request) == 0 {
		return states, ctx.Err()
	}
	if err := tx.readFromStore(ctx, b.request, b.requested); err != nil {
		return nil, err
	}
	return states, nil
}

// readFromStore fills in the state of each requested key, with the check that will
// prove it unchanged. The caller holds mu.
func (tx *Tx) readFromStore(ctx context.Context, request []stores.Key, states []*keyState) error {
	err := tx.store.Get(ctx, request, func(i int, e stores.Entry) error {
		k := states[i]
		k.value = tx.copies.Clone(e.Value)
		k.expires = e.Expires
		k.present = true
		k.stamp = e.Stamp
		return nil
	})
	if err != nil {
		tx.readErr = err
		for _, k := range states {
			k.keyView = keyView{}
		}
		return err
	}
	for _, k := range states {
		if k.present {
			k.check = stores.Unchanged
			k.presumed = false
			continue
		}
		if k.check == stores.Present {
			tx.wrongPresumption = true
		}
		k.check = stores.Absent
	}
	return nil
}

func (tx *Tx) lastReadErr() error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	return tx.readErr
}

// Presume saves a read. Unless the run has seen the key, it goes on as if the key
// were present or absent, as told, and the commit checks that. It returns whether the
// key is present as far as the run now knows.
func (tx *Tx) Presume(space string, key []byte, present bool) (isPresent bool) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	k := tx.state(space, key)
	if k.known {
		return k.live()
	}
	if k.check == stores.Present {
		return true
	}
	k.presumed = true
	if present {
		k.check = stores.Present // its value is still unknown
	} else {
		k.check = stores.Absent
		k.known = true
	}
	return present
}

// Missing reports which keys the store lacks at this moment. It adds no checks, so
// its answer is only good for deciding what to Presume. It sets Fresh in keys.
func (tx *Tx) Missing(ctx context.Context, keys []stores.Key) ([]bool, error) {
	missing := make([]bool, len(keys))
	for i := range keys {
		keys[i].Fresh = true
		missing[i] = true
	}
	err := tx.store.Get(ctx, keys, func(i int, _ stores.Entry) error {
		missing[i] = false
		return nil
	})
	if err != nil {
		return nil, err
	}
	return missing, nil
}

// Put buffers a write. It copies the key and the value.
func (tx *Tx) Put(space string, key, value []byte, expires int64) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.write(tx.state(space, key), keyView{value: tx.copies.Clone(value), expires: expires, present: true})
}

// Delete buffers the removal of a key.
func (tx *Tx) Delete(space string, key []byte) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.write(tx.state(space, key), keyView{})
}

// write buffers a put or a delete. The caller holds mu.
func (tx *Tx) write(k *keyState, next keyView) {
	tx.appendUndo(undoRecord{key: k, previous: k.keyView})
	next.known = true
	next.written = true
	k.space.hasWrites = true
	tx.setView(k, next)
}

// setView changes what the run sees under a key. The caller holds mu.
func (tx *Tx) setView(k *keyState, v keyView) {
	tx.changes++
	k.keyView = v
	k.changedAt = tx.changes
	puts := k.space.sortedPuts
	if puts == nil {
		return
	}
	if k.isPut() {
		puts.Set(mem.String(k.key), k)
	} else {
		puts.Delete(mem.String(k.key))
	}
}

// Changes returns a count that rises with each write, and with each write that is undone.
func (tx *Tx) Changes() int {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	return tx.changes
}

// ChangedSince reports whether the run has changed a key since Changes returned count.
func (tx *Tx) ChangedSince(space string, key []byte, count int) bool {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	k := tx.findState(tx.space(space), key)
	return k != nil && k.changedAt > count
}

// batch returns the run's checks, and its writes if asked. The checks of single keys
// come first, and checked has the state of each of those. Both are valid until the next
// call, or releaseBuffers.
func (tx *Tx) batch(withWrites bool) (_ *stores.Batch, checked []*keyState) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	buffers := tx.buffers()
	buffers.emptyBatch()
	b := &buffers.batch
	var checks, writes int
	for _, k := range tx.keys {
		if k.check != 0 {
			checks++
		}
		if k.written && withWrites {
			writes++
		}
	}
	b.Checks = slices.Grow(b.Checks, checks+len(tx.rangeChecks))
	b.Writes = slices.Grow(b.Writes, writes)
	buffers.checked = slices.Grow(buffers.checked, checks)
	for _, k := range tx.keys {
		space := k.space.name
		if k.check != 0 {
			b.Checks = append(b.Checks, stores.Check{Kind: k.check, Space: space, Key: k.key, Stamp: k.stamp})
			buffers.checked = append(buffers.checked, k)
		}
		if k.written && withWrites {
			w := stores.Write{Space: space, Key: k.key, Value: k.value, Expires: k.expires, Delete: !k.present}
			b.Writes = append(b.Writes, w)
		}
	}
	b.Checks = append(b.Checks, tx.rangeChecks...)
	if withWrites && len(buffers.appends) > 0 {
		b.Appends = buffers.appends
	}
	return b, buffers.checked
}
