package txn

import (
	"time"

	"github.com/tidwall/btree"

	"github.com/kvmap/kvmap/stores"
)

// spaceState is what a run knows of one space.
type spaceState struct {
	name string
	// number is the space's place in Tx.spaces.
	number uint32
	// hasWrites says that the run has written here, even if it undid that later.
	hasWrites bool
	// sortedPuts has the keys that the run has put. The first scan that needs it builds it.
	sortedPuts *btree.Map[string, *keyState]
	// overwrittenUpTo lets a scan skip entries. From each origin up to the key that
	// it maps to, the run has a check on the range, and has put or deleted every stored
	// entry. Without it, a loop that takes the first entry and deletes it would read
	// all the deleted ones each time.
	overwrittenUpTo map[scanOrigin][]byte
}

// maxUnindexedKeys is the most keys for which a linear search is faster than a keyIndex.
const maxUnindexedKeys = 16

// keyState is what a run knows of one key.
type keyState struct {
	space *spaceState
	key   []byte
	keyView
	// check and stamp are what the commit demands of the key in the store. A check of
	// 0 demands nothing.
	check stores.CheckKind
	stamp stores.Stamp
	// presumed says that the check comes from Presume, and not from a read.
	presumed bool
	// tracked says that Track has been given the key.
	tracked bool
	// changedAt is the value of Tx.changes after the last change to this key.
	changedAt int
}

// keyView is a key as the run sees it, with the run's own writes applied.
type keyView struct {
	value   []byte
	expires int64
	// known says that the other fields are valid, so the store need not be asked.
	known   bool
	present bool
	// written says that the run has put or deleted the key.
	written bool
}

func (v *keyView) isPut() bool { return v.written && v.present }

// live reports whether a read finds the key. The store has judged the expiry of what
// was read, so only the run's own puts are compared with the clock.
func (v *keyView) live() bool {
	return v.present && (v.expires == 0 || !v.written || v.expires > time.Now().UnixMilli())
}

func (k *keyState) is(s *spaceState, key []byte) bool {
	return k.space == s && string(k.key) == string(key)
}

func (k *keyState) entry() stores.Entry {
	return stores.Entry{Key: k.key, Value: k.value, Expires: k.expires}
}

// space returns the state of a space, which it adds if it is new. The caller holds mu.
func (tx *Tx) space(name string) *spaceState {
	for _, s := range tx.spaces {
		if s.name == name {
			return s
		}
	}
	if tx.spaces == nil { // the run's first use of any key or range
		tx.spaces = tx.inline.spaceList[:0]
		tx.keys = tx.inline.keyList[:0]
		tx.unusedKeys = tx.inline.keys[:]
	}
	var s *spaceState
	if n := len(tx.spaces); n < len(tx.inline.spaces) {
		s = &tx.inline.spaces[n]
	} else {
		s = new(spaceState)
	}
	s.name = name
	s.number = uint32(len(tx.spaces))
	tx.spaces = append(tx.spaces, s)
	return s
}

// findState returns the state of a key, or nil if it has none. The caller holds mu.
func (tx *Tx) findState(s *spaceState, key []byte) *keyState {
	k, _ := tx.search(s, key)
	return k
}

// search is findState, and also returns the key's hash if the run has an index.
func (tx *Tx) search(s *spaceState, key []byte) (_ *keyState, hash uint32) {
	if len(tx.keys) > maxUnindexedKeys {
		hash = hashKey(s, key)
		return tx.index.find(tx.keys, hash, s, key), hash
	}
	for _, k := range tx.keys {
		if k.is(s, key) {
			return k, 0
		}
	}
	return nil, 0
}

// state returns the state of a key, which it adds if it is new. The caller holds mu.
func (tx *Tx) state(space string, key []byte) *keyState {
	s := tx.space(space)
	k, hash := tx.search(s, key)
	if k != nil {
		return k
	}
	if len(tx.unusedKeys) == 0 {
		const mostAtOnce = 256
		tx.unusedKeys = make([]keyState, min(len(tx.keys), mostAtOnce))
	}
	k = &tx.unusedKeys[0]
	tx.unusedKeys = tx.unusedKeys[1:]
	k.space = s
	k.key = tx.copies.Clone(key)
	tx.keys = append(tx.keys, k)
	switch {
	case len(tx.keys) == maxUnindexedKeys+1: // search uses the index from now on
		for place, each := range tx.keys {
			tx.index.add(hashKey(each.space, each.key), place)
		}
	case len(tx.keys) > maxUnindexedKeys:
		tx.index.add(hash, len(tx.keys)-1)
	}
	return k
}
