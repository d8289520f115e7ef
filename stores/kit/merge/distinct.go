package merge

import (
	"bytes"
	"context"
	"hash/maphash"

	"github.com/kvmap/kvmap/stores"
)

var seed = maphash.MakeSeed()

// keySet lists keys without repeats. It finds them by hash so as not to copy
// them. If two keys have one hash, the worst result is a repeat in the list.
type keySet struct {
	keys   []stores.Key
	byHash map[uint64]int // an index in keys
}

// add returns the key's index in s.keys. The listed key gets Stamp and Fresh if any repeat has them.
func (s *keySet) add(key stores.Key) (index int) {
	if s.byHash == nil {
		s.byHash = make(map[uint64]int, cap(s.keys))
	}
	hash := maphash.Bytes(seed, key.Bytes) + 31*maphash.String(seed, key.Space)
	if index, ok := s.byHash[hash]; ok {
		listed := &s.keys[index]
		if listed.Space == key.Space && bytes.Equal(listed.Bytes, key.Bytes) {
			listed.Stamp = listed.Stamp || key.Stamp
			listed.Fresh = listed.Fresh || key.Fresh
			return index
		}
	}
	s.byHash[hash] = len(s.keys)
	s.keys = append(s.keys, key)
	return len(s.keys) - 1
}

// fetchDistinct fetches each key once, and visits it once for each time that it is in keys.
func fetchDistinct(ctx context.Context, fetch Fetch, keys []stores.Key, visit func(i int, e stores.Entry) error) error {
	set := keySet{keys: make([]stores.Key, 0, len(keys))}
	// The repeats of a key form a linked list. last has its head for each distinct key, and
	// previous has the links. Both hold an index in keys plus 1, so that 0 ends the list.
	last := make([]int, len(keys))
	previous := make([]int, len(keys))
	for i, key := range keys {
		distinct := set.add(key)
		previous[i] = last[distinct]
		last[distinct] = i + 1
	}
	return fetch(ctx, set.keys, func(distinct int, e stores.Entry) error {
		for link := last[distinct]; link > 0; link = previous[link-1] {
			if err := visit(link-1, e); err != nil {
				return err
			}
		}
		return nil
	})
}
