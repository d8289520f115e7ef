package memtable

import (
	"hash/maphash"
	"sync/atomic"
)

// minFiltered is the count of writes from which a search costs more than a filter.
const minFiltered = 256

// filter is a Bloom filter of a table's keys. Most lookups are for other keys, and it refuses
// 19 of 20 even among half a million. The tables that are made from one share it, since a key that
// a reader's table lacks only costs that reader a search. A nil filter may have any key.
type filter [1 << 16]atomic.Uint64

var seed = maphash.MakeSeed()

func hashSpace(name []byte) uint64 { return maphash.Bytes(seed, name) }

// locate returns the three bits of a key. They are in one word, so a lookup misses the cache once.
func (f *filter) locate(s *space, key []byte) (word *atomic.Uint64, bits uint64) {
	hash := s.hash + maphash.Bytes(seed, key)
	bits = 1<<(hash>>58) | 1<<(hash>>52&63) | 1<<(hash>>46&63)
	return &f[hash%uint64(len(f))], bits
}

func (f *filter) add(s *space, key []byte) {
	if f == nil {
		return
	}
	word, bits := f.locate(s, key)
	word.Or(bits)
}

func (f *filter) mayHave(s *space, key []byte) bool {
	if f == nil {
		return true
	}
	word, bits := f.locate(s, key)
	return word.Load()&bits == bits
}

func (t *Table) startFilter() {
	t.filter = new(filter)
	for _, s := range t.spaces {
		for _, r := range s.runs {
			for _, e := range r {
				t.filter.add(s, t.key(e))
			}
		}
	}
}
