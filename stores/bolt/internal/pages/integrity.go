package pages

import (
	"context"
	"fmt"
	"slices"

	"go.etcd.io/bbolt"
)

// CheckFile checks every page that a transaction can reach, and the list of free ones.
func CheckFile(ctx context.Context, f *File, tx *bbolt.Tx) error {
	in, err := inspectBranches(f, tx)
	if err != nil {
		return err
	}
	in.markFreePages(tx)
	return in.checkLeaves(ctx, in.Spaces())
}

// CheckSpaces checks the pages of some spaces. Damage elsewhere must not keep their
// entries from being saved, so it passes over a list of free pages that is unreadable.
func CheckSpaces(ctx context.Context, f *File, tx *bbolt.Tx, spaces []string) error {
	in, err := inspectBranches(f, tx)
	if err != nil {
		return err
	}
	free := in.tryReadFreelist(tx)
	slices.Sort(free)
	spaces = slices.Compact(slices.Sorted(slices.Values(spaces)))
	for _, space := range spaces {
		for _, l := range in.leaves[space] {
			// A damaged pointer can lead to an earlier version of the leaf, which looks sound.
			if _, isFree := slices.BinarySearch(free, l.id); isFree {
				return Damaged(fmt.Sprintf("page %d of space %s is listed as free", l.id, space))
			}
		}
	}
	return in.checkLeaves(ctx, spaces)
}

// tryReadFreelist returns nil if the list is damaged.
func (in *inspector) tryReadFreelist(tx *bbolt.Tx) []int64 {
	defer func() {
		panicked := recover()
		if _, isDamage := panicked.(Damage); panicked != nil && !isDamage {
			panic(panicked)
		}
	}()
	return in.readFreelist(tx)
}

func (in *inspector) checkLeaves(ctx context.Context, spaces []string) error {
	for _, space := range spaces {
		if inline := in.inline[space]; inline != nil {
			inline.checkOrder(bounds{})
		}
		leaves := in.leaves[space]
		for i, l := range leaves {
			if err := ctx.Err(); err != nil {
				return err
			}
			p := in.file.readHeader(l.id)
			p.require(p.kind() == leafPage, "is not the leaf that it should be")
			in.checkPage(p, entryFlags, boundsOf(leaves, i))
		}
	}
	return nil
}
