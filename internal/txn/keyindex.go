package txn

import "hash/maphash"

// keyIndex finds a key's place in Tx.keys. It is a hash table with linear probing,
// which is at most half full. Unlike a map it holds no pointers for the garbage collector
// to follow, and grows without hashing its keys again. A map takes about a fifth of the
// time that a large write spends above the store.
type keyIndex struct {
	// slots has a length that is a power of two.
	slots []keySlot
}

type keySlot struct {
	hash uint32
	// number is the key's place plus one, or 0 in a free slot.
	number uint32
}

var keySeed = maphash.MakeSeed()

// hashKey keeps equal keys of different spaces apart.
func hashKey(s *spaceState, key []byte) uint32 {
	const goldenRatio = 0x9e3779b9
	return uint32(maphash.Bytes(keySeed, key)) + s.number*goldenRatio
}

// find returns the one of keys that has a space and a key, or nil.
func (x *keyIndex) find(keys []*keyState, hash uint32, s *spaceState, key []byte) *keyState {
	mask := uint32(len(x.slots) - 1)
	for i := hash & mask; x.slots[i].number != 0; i = (i + 1) & mask {
		if x.slots[i].hash != hash {
			continue
		}
		if k := keys[x.slots[i].number-1]; k.is(s, key) {
			return k
		}
	}
	return nil
}

// add takes the hash of the key at a place. The places must come in order, from 0.
func (x *keyIndex) add(hash uint32, place int) {
	if 2*place >= len(x.slots) {
		x.grow()
	}
	x.insert(keySlot{hash: hash, number: uint32(place + 1)})
}

func (x *keyIndex) grow() {
	const fewest = 128
	old := x.slots
	x.slots = make([]keySlot, max(4*len(old), fewest))
	for _, slot := range old {
		if slot.number != 0 {
			x.insert(slot)
		}
	}
}

func (x *keyIndex) insert(slot keySlot) {
	mask := uint32(len(x.slots) - 1)
	i := slot.hash & mask
	for x.slots[i].number != 0 {
		i = (i + 1) & mask
	}
	x.slots[i] = slot
}
