package merge

import (
	"bytes"
	"context"
	"hash/maphash"

	"github.com/kvmap/kvmap/stores"
)

var seed = maphash.MakeSeed()

// keySet lists keys without repeats. It finds them by hash so as not to copy
// them. Two keys with one hash cost no more than a repeat in the list.
type keySet struct {
	keys   []stores.Key
	places map[uint64]int
}

// add returns the key's place. The listed key asks for all that any repeat does.
func (s *keySet) add(key stores.Key) (place int) {
	if s.places == nil {
		s.places = make(map[uint64]int, cap(s.keys))
	}
	hash := maphash.Bytes(seed, key.Bytes) + 31*maphash.String(seed, key.Space)
	if place, ok := s.places[hash]; ok {
		if listed := &s.keys[place]; listed.Space == key.Space && bytes.Equal(listed.Bytes, key.Bytes) {
			listed.Stamp = listed.Stamp || key.Stamp
			listed.Fresh = listed.Fresh || key.Fresh
			return place
		}
	}
	s.places[hash] = len(s.keys)
	s.keys = append(s.keys, key)
	return len(s.keys) - 1
}

// fetchDistinct fetches each key once, and visits each of its places.
func fetchDistinct(ctx context.Context, fetch Fetch, keys []stores.Key, visit func(i int, e stores.Entry) error) error {
	set := keySet{keys: make([]stores.Key, 0, len(keys))}
	// The places of a key form a chain that starts in last, and are numbered from 1.
	last := make([]int, len(keys))
	before := make([]int, len(keys))
	for i, key := range keys {
		place := set.add(key)
		before[i] = last[place]
		last[place] = i + 1
	}
	return fetch(ctx, set.keys, func(place int, e stores.Entry) error {
		for n := last[place]; n > 0; n = before[n-1] {
			if err := visit(n-1, e); err != nil {
				return err
			}
		}
		return nil
	})
}
