package migratesuite_test

import (
	"encoding/json"
	"testing"

	"github.com/kvmap/kvmap/codec"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
)

func TestResetLeavesAFieldToTheFunction(t *testing.T) {
	db := boxed(t, tree[float64]{12.5, []*tree[float64]{{Weight: 0.1}}})
	forgetful := forget[box[tree[float64]], box[tree[float32]]]
	fails(t, add(t, db, transform(forgetful, migrate.Reset("Value.Wieght"))), mapper.ErrInvalid)
	fails(t, add(t, db, transform(forgetful, migrate.Reset("Value.Weight"), migrate.Reset("ID"))), mapper.ErrInvalid)
	ok(t, add(t, db, transform(forgetful, migrate.Reset("Value.Weight"))))
	holds(t, db, tree[float32]{0, []*tree[float32]{{}}})
}

func TestAppendingToARetypedSliceRepeatsNothing(t *testing.T) {
	appending := func(old *box[[]int64], next *box[[]int32]) error {
		for _, n := range old.Value {
			next.Value = append(next.Value, int32(n))
		}
		return nil
	}
	db := boxed(t, []int64{1, 200})
	fails(t, add(t, db, transform(appending)), mapper.ErrInvalid)
	ok(t, add(t, db, transform(appending, migrate.Reset("Value"))))
	holds(t, db, []int32{1, 200})
}

type stdJSON struct{}

func (stdJSON) Name() string                       { return "stdjson" }
func (stdJSON) Marshal(v any) ([]byte, error)      { return json.Marshal(v) }
func (stdJSON) Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v) }

func init() { codec.Register(stdJSON{}) }

func TestValueThatOnlyAPluginStoresIsNotLost(t *testing.T) {
	type withStringer[T any] struct {
		Weight T
		Extra  interface{ String() string }
	}
	type crate[T any] struct {
		_     struct{} `kv:"entity=crates,codec=stdjson"`
		ID    int      `kv:"key"`
		Kept  interface{ String() string }
		Inner withStringer[T]
	}
	db := open(t, mock.NewStore())
	ok(t, register[crate[int64], int](t, db).Put(t.Context(), &crate[int64]{ID: 1, Inner: withStringer[int64]{Weight: 3}}))
	forgetful := forget[crate[int64], crate[int32]]
	fails(t, add(t, db, transform(forgetful)), mapper.ErrInvalid)
	ok(t, add(t, db, transform(forgetful, migrate.Reset("Inner.Extra"))))
	equal(t, list(t, register[crate[int32], int](t, db))[0].Inner.Weight, 3)
}
