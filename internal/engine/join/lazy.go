package join

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/gotype/deferred"
	"github.com/kvmap/kvmap/internal/mem"
)

// NewGroup returns the group in which some owners' fields load together. It keeps a
// copy of their lookup values.
func (l *Link) NewGroup(owners []mem.Pointer) (_ *deferred.Group, err error) {
	group := deferred.NewGroup(l, len(owners))
	for _, owner := range owners {
		group.Lookups, err = l.Lookup.Append(group.Lookups, owner)
		if err != nil {
			return nil, l.Fail(err)
		}
	}
	return group, nil
}

// Postpone makes some owners' lazy fields load together, on first use.
func (l *Link) Postpone(owners []mem.Pointer) error {
	if len(owners) == 0 {
		return nil
	}
	group, err := l.NewGroup(owners)
	if err != nil {
		return err
	}
	for i, owner := range owners {
		l.Fill(owner, nil, deferred.Handle{Group: group, Index: int32(i), State: deferred.Pending})
	}
	return nil
}

// Regroup makes the lazy fields of some records that are not loaded yet load together,
// and apart from those of the other records that were read with them.
func (b *Binding) Regroup(records []mem.Pointer) error {
	for _, l := range b.Links {
		if !l.Lazy {
			continue
		}
		unloaded := slices.DeleteFunc(slices.Clone(l.OwnersIn(records)), func(owner mem.Pointer) bool {
			_, loaded := l.Records(owner)
			return loaded
		})
		if err := l.Postpone(unloaded); err != nil {
			return err
		}
	}
	return nil
}

// View implements [deferred.Loader].
func (l *Link) View(ctx context.Context) (deferred.View, error) {
	target := l.Target.Handle
	tx, err := target.DB().TxOf(ctx)
	if err != nil {
		return deferred.View{}, err
	}
	if tx != nil {
		return deferred.View{Run: tx.Tx, Changes: uint64(tx.Changes())}, nil
	}
	if snapshot := target.DB().SnapshotOf(ctx); snapshot != nil {
		return deferred.View{Run: snapshot}, nil
	}
	// Other processes and expiry change the target without this DB's knowing.
	drifts := !target.DB().Capabilities.Owned || target.Layout().Expires != ""
	return deferred.View{Changes: target.Commits(), ChangesUncounted: drifts}, nil
}

// Members implements [deferred.Loader]. It splits a group's lookup values.
func (l *Link) Members(values []byte) [][]byte {
	members := make([][]byte, 0, len(values)/8+1)
	for len(values) > 0 {
		value, rest, _ := doc.Split(values) // NewGroup wrote them, so they are well formed
		members = append(members, value)
		values = rest
	}
	return members
}

// Load implements [deferred.Loader]. It returns the field's value for each lookup value.
func (l *Link) Load(ctx context.Context, lookups [][]byte) ([]any, error) {
	source, err := l.Target.Handle.DB().SourceOf(ctx)
	if err != nil {
		return nil, err
	}
	values := make([]any, len(lookups))
	only := &job{link: l, lookups: lookups, deliver: func(i int, found []mem.Pointer) { values[i] = l.AsFieldValue(found) }}
	if err := loadLevels(ctx, "load", source, []*job{only}); err != nil {
		return nil, err
	}
	return values, nil
}
