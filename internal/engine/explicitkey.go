package engine

import (
	"context"
	"slices"
)

// explicitKeys has the highest key that a write has stored in each entity with
// auto keys. The counters pass those only after the commit, since raising one
// is a commit of its own, which a refusal could not undo.
type explicitKeys []explicitKey

type explicitKey struct {
	table *table
	fit   *fit
	key   uint64
}

// lastCountedKey returns the highest explicit key that raises the counter. The
// top 1/1024 of the key's range is left out, so that no one record, such as a
// sentinel under the greatest key, can use up the auto keys.
func (l *layout) lastCountedKey() uint64 {
	_, greatest := l.key.Type.Kind.Range()
	return greatest - greatest/1024 - 1
}

// countedKey returns what a record's key raises the counter to, or 0.
func (l *layout) countedKey(key []byte) uint64 {
	if !l.Auto || !l.key.Type.Kind.Integer() || positive(key) > l.lastCountedKey() {
		return 0
	}
	return positive(key)
}

// counterAfter returns what a counter becomes with an integer key, which may be
// the one that it has just given out.
func (l *layout) counterAfter(counter uint64, key []byte) uint64 {
	if n := positive(key); n <= l.lastCountedKey() || n == counter+1 {
		return max(counter, n)
	}
	return counter
}

func (keys explicitKeys) highest(t *table) uint64 {
	for _, k := range keys {
		if k.table == t {
			return k.key
		}
	}
	return 0
}

// with returns the keys with another for its entity. It leaves them as they are.
func (keys explicitKeys) with(k explicitKey) explicitKeys {
	if k.key <= keys.highest(k.table) {
		return keys
	}
	others := slices.DeleteFunc(slices.Clone(keys), func(other explicitKey) bool { return other.table == k.table })
	return append(others, k)
}

// raiseCounters is called once the keys' records are, or may be, committed. A
// failure does not fail that write: the next reservation makes up for it.
func (keys explicitKeys) raiseCounters(ctx context.Context, db *DB) {
	for _, k := range keys {
		k.table.counter.pass(ctx, db, k.fit, k.key)
	}
}

// explicitKeysOf returns keys with those of the nodes that were not generated.
func explicitKeysOf(keys explicitKeys, nodes []node) explicitKeys {
	for _, n := range slices.Backward(nodes) { // keys mostly ascend
		if !n.generated {
			keys = keys.with(explicitKey{n.binding.table, n.fit, n.fit.countedKey(n.key)})
		}
	}
	return keys
}

// noteKeys arranges for the counters to pass keys, if the transaction commits them.
func (w *work) noteKeys(ctx context.Context, keys explicitKeys) error {
	if len(keys) == 0 {
		return nil
	}
	before := w.explicit
	w.tx.OnFailure(func() { w.explicit = before })
	for _, k := range keys {
		w.explicit = w.explicit.with(k)
		if err := k.table.counter.withhold(ctx, k.key); err != nil {
			return err
		}
	}
	return nil
}
