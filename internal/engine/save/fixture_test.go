package save_test

import (
	"errors"
	"reflect"
	"testing"

	_ "github.com/kvmap/kvmap/codec/msgpack"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/mock"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func want(t *testing.T, got, kind error) {
	t.Helper()
	if !errors.Is(got, kind) {
		t.Fatalf("got %v, want %v", got, kind)
	}
}

func equal[T any](t *testing.T, got, wanted T) {
	t.Helper()
	if !reflect.DeepEqual(got, wanted) {
		t.Fatalf("got %+v, want %+v", got, wanted)
	}
}

func register[T any](t *testing.T, db *engine.DB) *engine.Collection {
	return must(db.Register(t.Context(), reflect.TypeFor[T](), reflect.TypeFor[int64](), nil))
}

// callsOf returns the calls that fn makes to a store.
func callsOf(store *mock.Store, fn func()) mock.Calls {
	before := len(store.Calls())
	fn()
	return store.Calls()[before:]
}
