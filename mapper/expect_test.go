package mapper_test

// Most of the mapper's tests are in internal/testing/mappersuite. Those here import no driver that
// the mapper does not link, which keeps the drivers' modules out of users' go.sum.

import (
	"errors"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

func newDB(t testing.TB, store stores.Store) *mapper.DB {
	t.Helper()
	db, err := mapper.New(t.Context(), store)
	ok(t, err)
	t.Cleanup(func() { ok(t, db.Close()) })
	return db
}

func register[T, K any](t testing.TB, db *mapper.DB, opts ...mapper.RegisterOption) *mapper.Collection[T, K] {
	t.Helper()
	c, err := mapper.Register[T, K](t.Context(), db, opts...)
	ok(t, err)
	return c
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fails demands an error of a kind, whose text has each of the words.
func fails(t testing.TB, err, kind error, words ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got error %v, want %v", err, kind)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Fatalf("error %q does not mention %q", err, word)
		}
	}
}

func errorOf[V any](_ V, err error) error { return err }
