package engine

import (
	"context"
	"hash/maphash"
	"slices"

	"github.com/kvmap/kvmap/stores"
)

// claimFilter spares a load the lookup of most unique values, which is its
// largest cost. It is a Bloom filter of what was claimed in the indexes that were
// empty at the start, and so holds only while the load is the store's one writer.
type claimFilter struct {
	spaces []string
	seed   maphash.Seed
	bits   []uint64
}

// newClaimFilter covers no index of a store that other processes can write.
func (u *Untyped) newClaimFilter(ctx context.Context, records uint64) (*claimFilter, error) {
	const mostWords = 2 << 20 // past which it only grows less sure
	db := u.binding.db
	c := &claimFilter{seed: maphash.MakeSeed()}
	for _, x := range u.fit.indexes {
		if !db.caps.Owned || !x.Unique || x.Building {
			continue
		}
		empty := true
		_, err := db.store.Scan(ctx, []stores.Range{{Space: x.Space, Limit: 1}}, func(int, stores.Entry) (bool, error) {
			empty = false
			return false, nil
		})
		if err != nil {
			return nil, err
		}
		if empty {
			c.spaces = append(c.spaces, x.Space)
		}
	}
	c.bits = make([]uint64, min(records*uint64(len(c.spaces))/4+1, mostWords))
	return c, nil
}

// first notes a claim, and reports whether it is certainly the first on its values.
func (c *claimFilter) first(cl claim) bool {
	if !slices.Contains(c.spaces, cl.index.Space) {
		return false
	}
	h := maphash.Bytes(c.seed, cl.entry)
	word := &c.bits[(h>>18)%uint64(len(c.bits))]
	mask := uint64(1)<<(h&63) | 1<<(h>>6&63) | 1<<(h>>12&63)
	known := *word&mask == mask
	*word |= mask
	return !known
}

// finish is indexer.finish, with no check of the claims that need none.
func (c *claimFilter) finish(ctx context.Context, x *indexer) error {
	unsure := x.claims[:0]
	for _, cl := range x.claims {
		if c.first(cl) {
			x.work.tx.Put(cl.index.Space, cl.entry, cl.key, cl.expires)
		} else {
			unsure = append(unsure, cl)
		}
	}
	x.claims = unsure
	return x.finish(ctx)
}
