package migratesuite_test

import (
	"context"
	"database/sql"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
)

type box[T any] struct {
	_     struct{} `kv:"entity=boxes"`
	ID    int      `kv:"key"`
	Value T
}

type part[T any] struct {
	Name   string
	Weight T
}

type tree[T any] struct {
	Weight T
	Kids   []*tree[T]
}

func boxed[T any](t *testing.T, value T) *mapper.DB {
	t.Helper()
	db := open(t, mock.NewStore())
	ok(t, register[box[T], int](t, db).Put(t.Context(), &box[T]{ID: 1, Value: value}))
	return db
}

func holds[T any](t *testing.T, db *mapper.DB, value T) {
	t.Helper()
	equal(t, list(t, register[box[T], int](t, db)), []*box[T]{{ID: 1, Value: value}})
}

func forget[Old, New any](*Old, *New) error { return nil }

func carried[From, To any](from From, want To) func(*testing.T) {
	return func(t *testing.T) {
		db := boxed(t, from)
		ok(t, add(t, db, transform(forget[box[From], box[To]])))
		holds(t, db, want)
	}
}

func notCarried[To, From any](from From, field string) func(*testing.T) {
	return func(t *testing.T) {
		db := boxed(t, from)
		err := add(t, db, transform(forget[box[From], box[To]]))
		fails(t, err, mapper.ErrInvalid)
		equal(t, strings.Contains(err.Error(), "boxes 1: field "+field+":"), true)
		notApplied(t, db)
		holds(t, db, from)
	}
}

func TestRetypedValueIsCarriedOverWhereNothingIsLost(t *testing.T) {
	t.Run("float32", carried(12.5, float32(12.5)))
	t.Run("infinity", carried(math.Inf(-1), float32(math.Inf(-1))))
	t.Run("narrower", carried(int64(-128), int8(-128)))
	t.Run("unsigned", carried(int64(math.MaxInt64), uint64(math.MaxInt64)))
	t.Run("to a float", carried(3, 3.0))
	t.Run("to an integer", carried(-3.0, -3))
	t.Run("to bytes", carried("é", []byte("é")))
	t.Run("to a string", carried([]byte("é"), "é"))
	t.Run("to an array of bytes", carried([]byte{1, 2}, [2]byte{1, 2}))
	t.Run("pointer", carried(new(0.0), new(float32(0))))
	t.Run("list", carried([]float64{1.5, 0}, []float32{1.5, 0}))
	t.Run("list of pointers", carried([]*int{new(1), nil}, []int{1, 0}))
	t.Run("array", carried([2]int{1, 2}, []int16{1, 2}))
	t.Run("map", carried(map[int64]float64{1: 2}, map[int8]int{1: 2}))
	t.Run("nested", carried(map[string][]part[float64]{"k": {{"a", 12.5}}}, map[string][]part[float32]{"k": {{"a", 12.5}}}))
	t.Run("nullable", carried(sql.NullInt64{Int64: 7, Valid: true}, sql.NullInt32{Int32: 7, Valid: true}))
	t.Run("zero", carried("", 0))
	t.Run("zero time", carried(time.Time{}, 0))
	t.Run("empty", carried([]string{}, 0))
}

func TestRetypedValueThatWouldBeLostFailsTheStep(t *testing.T) {
	t.Run("precision", notCarried[float32](0.1, "Value"))
	t.Run("range", notCarried[int8](128, "Value"))
	t.Run("sign", notCarried[uint64](-1, "Value"))
	t.Run("fraction", notCarried[int](1.5, "Value"))
	t.Run("digits", notCarried[float64](int64(1<<53+1), "Value"))
	t.Run("another kind", notCarried[string](7, "Value"))
	t.Run("time", notCarried[int64](farOff, "Value"))
	t.Run("struct", notCarried[string](part[int]{Name: "a"}, "Value"))
	t.Run("set pointer", notCarried[*string](new(false), "Value"))
	t.Run("one element", notCarried[[]int8]([]int{1, 300}, "Value"))
	t.Run("nullable", notCarried[sql.NullInt64](sql.NullFloat64{Float64: 1.5, Valid: true}, "Value"))
	t.Run("length", notCarried[[1]int]([]int{1, 2}, "Value"))
	t.Run("map key", notCarried[map[int8]int](map[int]int{300: 1}, "Value"))
	t.Run("nested", notCarried[[]part[float32]]([]part[float64]{{"a", 0}, {"b", 0.1}, {"c", 1}}, "Value.Weight"))
	t.Run("recursive", notCarried[tree[int8]](tree[int]{1, []*tree[int]{{Weight: 300}}}, "Value.Weight"))
}

func TestFunctionDecidesARetypedValue(t *testing.T) {
	db := boxed(t, []part[float64]{{"gone", 0.3}, {"none", 0}, {"rounded", 0.1}})
	ok(t, add(t, db, transform(func(old *box[[]part[float64]], next *box[[]part[float32]]) error {
		next.Value[2].Weight = float32(old.Value[2].Weight)
		next.Value = next.Value[1:]
		return nil
	})))
	holds(t, db, []part[float32]{{"none", 0}, {"rounded", 0.1}})

	db = boxed(t, int64(-5))
	ok(t, add(t, db, transform(func(old *box[int64], next *box[int32]) error {
		next.Value = int32(max(old.Value, 0))
		return nil
	})))
	holds(t, db, int32(0))

	db = boxed(t, "0")
	ok(t, add(t, db, transform(func(old *box[string], next *box[int]) (err error) {
		next.Value, err = strconv.Atoi(old.Value)
		return err
	})))
	holds(t, db, 0)
}

func TestReturnToAnEarlierTypeRoundsNothing(t *testing.T) {
	db := boxed(t, float32(1))
	ok(t, register[box[float64], int](t, db).Put(t.Context(), &box[float64]{ID: 1, Value: 0.1}))
	fails(t, add(t, db, transform(forget[box[float64], box[float32]])), mapper.ErrSchema)
	holds(t, db, 0.1)
}

func TestSplitLosesNoRetypedValue(t *testing.T) {
	split := func(ctx context.Context, m *migrate.Migration) error {
		return migrate.Split(ctx, m, func(_ *box[float64], _ *box[float32], add func(*home) error) error { return add(&home{}) })
	}
	db := boxed(t, 12.5)
	ok(t, add(t, db, split))
	holds(t, db, float32(12.5))

	db = boxed(t, 0.1)
	fails(t, add(t, db, split), mapper.ErrInvalid)
	holds(t, db, 0.1)
}
