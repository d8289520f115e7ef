// Package enginetest has what the tests of the engine's packages share. It imports no
// driver, so it adds nothing to the go.sum of a program that imports mapper.
package enginetest

import (
	"errors"
	"reflect"
	"testing"

	_ "github.com/kvmap/kvmap/codec/msgpack" // the default codec
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/mock"
)

// Must returns a value, and panics on an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Want ends the test unless an error is of a kind, which is nil for success.
func Want(t *testing.T, got, kind error) {
	t.Helper()
	if !errors.Is(got, kind) {
		t.Fatalf("got %v, want %v", got, kind)
	}
}

// Equal ends the test unless two values are deeply equal.
func Equal[T any](t *testing.T, got, wanted T) {
	t.Helper()
	if !reflect.DeepEqual(got, wanted) {
		t.Fatalf("got %+v, want %+v", got, wanted)
	}
}

// Register registers an entity whose key is an int64.
func Register[T any](t *testing.T, db *engine.DB) *engine.Collection {
	return Must(db.Register(t.Context(), reflect.TypeFor[T](), reflect.TypeFor[int64](), nil))
}

// CallsOf returns the calls that fn makes to a store.
func CallsOf(store *mock.Store, fn func()) mock.Calls {
	before := len(store.Calls())
	fn()
	return store.Calls()[before:]
}
