package scopesuite_test

import (
	"context"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
)

// change is the values of a note before and after a write, with 0 for none.
type change struct{ old, next int }

// moveThroughScope has a note enter the scope of the tenant "mine", change there and leave,
// and then inserts and deletes one inside. It returns the changes that the scope has.
func moveThroughScope(t *testing.T, all *mapper.Collection[note, int64]) []change {
	n := &note{ID: 1, NextID: 7771}
	ok(t, all.Put(t.Context(), &note{ID: 7771, Tenant: "theirs", N: 9}))
	for _, tenant := range []string{"theirs", "mine", "mine", "theirs", "theirs"} {
		n.Tenant = tenant
		n.N++
		ok(t, all.Put(t.Context(), n))
	}
	ok(t, all.Delete(t.Context(), 1))
	ok(t, all.Put(t.Context(), &note{ID: 2, Tenant: "mine", N: 6, NextID: 7771}))
	ok(t, all.Delete(t.Context(), 2))
	return []change{{0, 2}, {2, 3}, {3, 0}, {0, 6}, {6, 0}}
}

// changeOf also checks that neither note leads to the one outside.
func changeOf(ctx context.Context, t *testing.T, old, next *note) change {
	for _, n := range []*note{old, next} {
		if n != nil {
			equal(t, n.Next, nil)
			equal(t, must(n.Later.Get(mapper.Detach(ctx)))(t), nil)
		}
	}
	return change{rowOf(old).N, rowOf(next).N}
}

func TestAHookOnAScopeSeesOnlyItsRecords(t *testing.T) {
	teststores.All(t, func(t *testing.T, place *teststores.Place) {
		all := register[note](t, newDB(t, place.Open(t)))
		var got []change
		all.With("Next").Scope(mapper.Eq("Tenant", "mine")).OnWrite(func(ctx context.Context, old, next *note) error {
			got = append(got, changeOf(ctx, t, old, next))
			return nil
		})
		want := moveThroughScope(t, all)
		equal(t, got, want)
	})
}

func TestWatchOnAScopeYieldsOnlyItsRecords(t *testing.T) {
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		store := place.Open(t)
		if !store.Capabilities().Logs {
			t.Skip("the store keeps no logs")
		}
		ctx := t.Context()
		all := register[note](t, newDB(t, store), mapper.Tag("_", "changes=1h"))
		mine := all.With("Next").Scope(mapper.Eq("Tenant", "mine"))
		ok(t, mine.Put(ctx, &note{ID: 3, Tenant: "mine", N: 8}))
		position := must(mine.Position(ctx))(t)
		want := moveThroughScope(t, all)
		var got []change
		for c, err := range mine.Watch(ctx, position) {
			ok(t, err)
			got = append(got, changeOf(ctx, t, c.Old, c.New))
			if len(got) == len(want) {
				break
			}
		}
		equal(t, got, want)

		fails(t, errorOf(all.Scope().Position(ctx)), mapper.ErrInvalid, "needs a condition")
		for _, err := range all.Scope().Watch(ctx, "") {
			fails(t, err, mapper.ErrInvalid, "needs a condition")
		}
	})
}
