package mappersuite_test

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

func TestMain(m *testing.M) { teststores.Main(m) }

// eachDB runs test on an empty DB in each kind of store.
func eachDB(t *testing.T, test func(t *testing.T, db *mapper.DB)) {
	t.Helper()
	teststores.All(t, onDB(test))
}

// eachAtomicDB is eachDB for a test of what a sharded store refuses.
func eachAtomicDB(t *testing.T, test func(t *testing.T, db *mapper.DB)) {
	t.Helper()
	teststores.Each(t, onDB(test))
}

func onDB(test func(t *testing.T, db *mapper.DB)) func(*testing.T, *teststores.Place) {
	return func(t *testing.T, place *teststores.Place) { test(t, newDB(t, place.Open(t))) }
}

// shardedDBs is the set of open DBs whose store holds a transaction to one record.
var shardedDBs sync.Map

// ifKept returns tags for indexes, or none if the store cannot keep them.
func ifKept(db *mapper.DB, tags ...mapper.RegisterOption) []mapper.RegisterOption {
	if _, sharded := shardedDBs.Load(db); sharded {
		return nil
	}
	return tags
}

func newDB(t testing.TB, store stores.Store, opts ...mapper.Option) *mapper.DB {
	t.Helper()
	db, err := mapper.New(t.Context(), store, opts...)
	ok(t, err)
	t.Cleanup(func() { ok(t, db.Close()) })
	if !store.Capabilities().Atomic {
		shardedDBs.Store(db, true)
		t.Cleanup(func() { shardedDBs.Delete(db) })
	}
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
