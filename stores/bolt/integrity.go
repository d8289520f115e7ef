package bolt

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"go.etcd.io/bbolt"
)

// checkFile checks every page that a transaction can reach, and the list of free ones.
func checkFile(ctx context.Context, f pages, tx *bbolt.Tx) error {
	in, err := inspectTrees(f, tx)
	if err != nil {
		return err
	}
	in.freelist(metaOf(tx).freelist())
	return in.checkLeaves(ctx, slices.Sorted(maps.Keys(in.spaces)))
}

// checkSpaces checks the pages of some spaces. Damage elsewhere must not keep their
// entries from being saved, so it passes over a list of free pages that is unreadable.
func checkSpaces(ctx context.Context, f pages, tx *bbolt.Tx, spaces []string) error {
	in, err := inspectTrees(f, tx)
	if err != nil {
		return err
	}
	var free []int64
	_ = guard(func() error {
		free = in.freePages(metaOf(tx).freelist())
		return nil
	})
	slices.Sort(free)
	spaces = slices.Compact(slices.Sorted(slices.Values(spaces)))
	for _, space := range spaces {
		for _, l := range in.spaces[space] {
			// A damaged pointer can lead to an earlier version of the leaf, which looks sound.
			if _, isFree := slices.BinarySearch(free, l.id); isFree {
				return damaged(fmt.Sprintf("page %d of space %s is listed as free", l.id, space))
			}
		}
	}
	return in.checkLeaves(ctx, spaces)
}

func (in *inspection) checkLeaves(ctx context.Context, spaces []string) error {
	for _, space := range spaces {
		if inline := in.inline[space]; inline != nil {
			inline.checkOrder(bounds{})
		}
		leaves := in.spaces[space]
		for i, l := range leaves {
			if err := ctx.Err(); err != nil {
				return err
			}
			b := bounds{low: l.low}
			if i+1 < len(leaves) {
				b.high = leaves[i+1].low
			}
			p := in.header(l.id)
			p.require(p.kind() == leafPage, "is not the leaf that it should be")
			in.check(p, 0, b)
		}
	}
	return nil
}
