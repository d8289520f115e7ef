package mappersuite_test

import (
	"context"
	"testing"

	"github.com/kvmap/kvmap/mapper"
)

// everyCall makes each kind of call with ctx. The person was read beforehand.
func everyCall(ctx context.Context, db *mapper.DB, people *mapper.Collection[person, int64], read *person) map[string]error {
	var streamed error
	for _, streamed = range people.Where().All(ctx) {
		break
	}
	nothing := func(context.Context) error { return nil }
	return map[string]error{
		"Register":        errorOf(mapper.Register[holder[int], int](ctx, db)),
		"Get":             errorOf(people.Get(ctx, read.ID)),
		"GetMany":         errorOf(people.GetMany(ctx, []int64{read.ID})),
		"GetMany of none": errorOf(people.GetMany(ctx, nil)),
		"Put":             people.Put(ctx, &person{}),
		"Insert":          people.Insert(ctx, &person{}),
		"Delete":          people.Delete(ctx, read.ID),
		"Modify":          errorOf(people.Modify(ctx, read.ID, func(*person) error { return nil })),
		"Import":          errorOf(people.Import(ctx, generated(3, func(int) *person { return &person{} }))),
		"List":            errorOf(people.Where().List(ctx)),
		"All":             streamed,
		"lazy Get":        errorOf(read.Addresses.Get(ctx)),
		"Update":          db.Update(ctx, nothing),
		"View":            db.View(ctx, nothing),
	}
}

func TestACancelledContextAndAClosedDBFailEveryCall(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		people := populate(t, db)
		ada := fetch(t, people, 1)
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		for name, err := range everyCall(cancelled, db, people, ada) {
			t.Run("cancelled "+name, func(t *testing.T) { fails(t, err, context.Canceled) })
		}
		wantCount(t, people, 3)
		ok(t, db.Close())
		for name, err := range everyCall(t.Context(), db, people, ada) {
			t.Run("closed "+name, func(t *testing.T) { fails(t, err, mapper.ErrClosed) })
		}
	})
}
