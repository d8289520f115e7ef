package kv_test

// The tests that run on every store are in internal/testing/kvsuite, which keeps the
// drivers' modules out of users' go.sum.

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

func newDB(t *testing.T, store stores.Store, opts ...mapper.Option) *mapper.DB {
	t.Helper()
	db := must(mapper.New(t.Context(), store, opts...))(t)
	t.Cleanup(func() { ok(t, db.Close()) })
	return db
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must is for a call with a result, as in must(call())(t).
func must[T any](result T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		ok(t, err)
		return result
	}
}

// gives demands a result, as in gives(call())(t, want).
func gives[T any](got T, err error) func(t *testing.T, want T) {
	return func(t *testing.T, want T) {
		t.Helper()
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v and error %v, want %v", got, err, want)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

// fails demands an error of a kind, whose text has a phrase.
func fails(t *testing.T, err, kind error, phrase string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), phrase) {
		t.Fatalf("got error %v, want %v with %q", err, kind, phrase)
	}
}
