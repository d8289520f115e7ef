package untyped

import (
	"context"
	"hash/maphash"
	"slices"

	"github.com/kvmap/kvmap/internal/index"
	"github.com/kvmap/kvmap/stores"
)

// uniqueFilter spares a load the lookup of most unique values, which is its largest cost.
// It is a Bloom filter of the entries added to the unique indexes that were empty at the
// start, so it is right only while the load is their one writer.
type uniqueFilter struct {
	// spaces are those of the indexes that it covers.
	spaces []string
	seed   maphash.Seed
	words  []uint64
}

const (
	entriesPerWord = 4
	// maxFilterWords bounds the memory. A filter that is too small only saves fewer lookups.
	maxFilterWords = 2 << 20
)

// newUniqueFilter covers no index unless the load is the only writer.
func (e *Entity) newUniqueFilter(ctx context.Context, documents uint64, onlyWriter bool) (*uniqueFilter, error) {
	f := &uniqueFilter{seed: maphash.MakeSeed()}
	for _, x := range e.schema.Indexers {
		if !onlyWriter || !x.Unique || x.Building {
			continue
		}
		empty := true
		_, err := e.db.Store.Scan(ctx, []stores.Range{{Space: x.Space, Limit: 1}}, func(int, stores.Entry) (bool, error) {
			empty = false
			return false, nil
		})
		if err != nil {
			return nil, err
		}
		if empty {
			f.spaces = append(f.spaces, x.Space)
		}
	}
	entries := documents * uint64(len(f.spaces))
	f.words = make([]uint64, min(entries/entriesPerWord+1, maxFilterWords))
	return f, nil
}

// add notes the key of an entry, and reports whether the index certainly lacks it so far.
func (f *uniqueFilter) add(x *index.Index, key []byte) (isNew bool) {
	if !slices.Contains(f.spaces, x.Space) {
		return false
	}
	// The hash's low 18 bits choose three bits of a word, and the rest choose the word.
	hash := maphash.Bytes(f.seed, key)
	word := &f.words[(hash>>18)%uint64(len(f.words))]
	mask := uint64(1)<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63)
	isNew = *word&mask != mask
	*word |= mask
	return isNew
}
