package mappersuite_test

import (
	"context"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

// The three versions of an entity: without Score, with a plain one, and with one that can be nil.
type (
	unscored struct {
		ID int `kv:"key"`
	}
	scored[S any] struct {
		ID    int `kv:"key"`
		Score S   `kv:"index"`
	}
)

// wantScored checks which of the records a query returns, and in what order.
func wantScored[S any](t *testing.T, q mapper.Query[scored[S]], want ...int) {
	t.Helper()
	list, err := q.List(t.Context())
	ok(t, err)
	var ids []int
	for _, v := range list {
		ids = append(ids, v.ID)
	}
	wantEqual(t, ids, want)
}

func wantNoProblems(t *testing.T, db *mapper.DB) {
	t.Helper()
	problems, err := db.Verify(t.Context())
	ok(t, err)
	if len(problems) > 0 {
		t.Fatalf("Verify found %v", problems)
	}
}

func TestAnIndexedFieldBecomesAPointer(t *testing.T) {
	for _, codec := range []string{"msgpack", "json"} {
		t.Run(codec, func(t *testing.T) {
			eachAtomicStore(t, func(t *testing.T, store stores.Store) {
				ctx := t.Context()
				ok(t, program[unscored](t, store, codec).Put(ctx, &unscored{1}))
				plain := program[scored[int64]](t, store, codec)
				ok(t, plain.Put(ctx, &scored[int64]{2, 0}, &scored[int64]{3, -7}))

				next := program[scored[*int64]](t, store, codec)
				ok(t, next.Put(ctx, &scored[*int64]{ID: 4}))
				for id, want := range map[int]*int64{1: new(int64(0)), 2: new(int64(0)), 3: new(int64(-7)), 4: nil} {
					wantEqual(t, fetch(t, next, id).Score, want)
				}
				wantScored(t, next.Where(mapper.Eq("Score", 0)), 1, 2)
				wantScored(t, next.Where(mapper.Eq("Score", nil)), 4)
				wantScored(t, next.Where().OrderBy("Score"), 4, 3, 1, 2)
				wantNoProblems(t, newDB(t, store))

				// A program with the plain field works on, and is told of a nil.
				plain = program[scored[int64]](t, store, codec)
				ok(t, plain.Put(ctx, &scored[int64]{5, 9}))
				wantScored(t, plain.Where(mapper.Ge("Score", 0)).OrderBy("Score"), 1, 2, 5)
				_, err := plain.Get(ctx, 4)
				fails(t, err, mapper.ErrSchema, "Score", "nil")

				// One without the field keeps a nil, and the entry for a missing value is replaced.
				ok(t, program[unscored](t, store, codec).Put(ctx, &unscored{4}))
				ok(t, next.Put(ctx, &scored[*int64]{ID: 1}))
				wantScored(t, next.Where(mapper.Eq("Score", nil)), 1, 4)
				wantNoProblems(t, newDB(t, store))
			})
		})
	}
}

func TestAMissingFieldIsStillZeroAtAnyDepthAndAfterAMigration(t *testing.T) {
	type part[N any] struct{ N N }
	type first struct {
		ID   int `kv:"key"`
		List []struct{}
		Map  map[string]struct{}
		Ptr  *struct{}
	}
	type later[N any] struct {
		ID    int `kv:"key"`
		List  []part[N]
		Map   map[string]part[N]
		Ptr   *part[N]
		Added part[N]
	}
	ctx := t.Context()
	store := mock.NewStore()
	ok(t, program[first](t, store, "msgpack").Put(ctx, &first{ID: 1, List: make([]struct{}, 1), Map: map[string]struct{}{"k": {}}}))
	program[later[int32]](t, store, "msgpack")
	zero := part[*int64]{new(int64(0))}
	want := &later[*int64]{ID: 1, List: []part[*int64]{zero}, Map: map[string]part[*int64]{"k": zero}, Added: zero}
	wantEqual(t, fetch(t, program[later[*int64]](t, store, "msgpack"), 1), want)

	ok(t, migrate.Run(ctx, newDB(t, store), []migrate.Step{{Name: "to JSON", Run: func(ctx context.Context, m *migrate.Migration) error {
		return migrate.Redeclare[later[*int64]](ctx, m, migrate.Tag[later[*int64]]("_", "entity=things,codec=json"))
	}}}))
	wantEqual(t, fetch(t, program[later[*int64]](t, store, "json"), 1), want)
}

func TestAFieldInAnEmbeddedPointerCannotBecomeAPointer(t *testing.T) {
	type Extra[N any] struct{ N N }
	type thing[N any] struct {
		ID int `kv:"key"`
		*Extra[N]
	}
	store := mock.NewStore()
	program[thing[int]](t, store, "msgpack")
	_, err := mapper.Register[thing[*int], int](t.Context(), newDB(t, store), mapper.Tag("_", "entity=things"))
	fails(t, err, mapper.ErrSchema, "field N", "migration")
}
