package mappersuite_test

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

// eachStore is eachDB for a test that needs the store too: for its limits, its
// bytes, or a second DB.
func eachStore(t *testing.T, test func(t *testing.T, store stores.Store)) {
	t.Helper()
	teststores.All(t, onStore(test))
}

func eachAtomicStore(t *testing.T, test func(t *testing.T, store stores.Store)) {
	t.Helper()
	teststores.Each(t, onStore(test))
}

func onStore(test func(t *testing.T, store stores.Store)) func(*testing.T, *teststores.Place) {
	return func(t *testing.T, place *teststores.Place) { test(t, place.Open(t)) }
}

func mockedDB(t testing.TB, opts ...mapper.Option) (*mapper.DB, *mock.Store) {
	t.Helper()
	store := mock.NewStore()
	return newDB(t, store, opts...), store
}

func wantEqual[V any](t testing.TB, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %+v\nwant %+v", got, want)
	}
}

// wantCalls demands the calls that the store has had since the last demand.
func wantCalls(t testing.TB, store *mock.Store, want string) {
	t.Helper()
	wantEqual(t, store.Calls().String(), want)
	store.ResetCalls()
}

// wantPlace demands an error that says where it happened.
func wantPlace(t testing.TB, err error, entity string, key any, field string) {
	t.Helper()
	e, found := errors.AsType[*mapper.Error](err)
	if !found {
		t.Fatalf("error %v is no *mapper.Error", err)
	}
	wantEqual(t, []any{e.Entity, e.Key, e.Field}, []any{entity, key, field})
}

func wantCount[T, K any](t testing.TB, c *mapper.Collection[T, K], want int, conds ...mapper.Cond) {
	t.Helper()
	n, err := c.Where(conds...).Count(t.Context())
	ok(t, err)
	wantEqual(t, n, want)
}

func wantMissing[T, K any](t testing.TB, c *mapper.Collection[T, K], key K) {
	t.Helper()
	_, err := c.Get(t.Context(), key)
	fails(t, err, mapper.ErrNotFound)
}

func wantSound(t testing.TB, db *mapper.DB) {
	t.Helper()
	problems, err := db.Verify(t.Context())
	ok(t, err)
	wantEqual(t, problems, nil)
}

func fetch[T, K any](t testing.TB, c *mapper.Collection[T, K], key K) *T {
	t.Helper()
	v, err := c.Get(t.Context(), key)
	ok(t, err)
	return v
}

func fetchAll[T, K any](t testing.TB, c *mapper.Collection[T, K]) []*T {
	t.Helper()
	vs, err := c.Where().List(t.Context())
	ok(t, err)
	return vs
}

func errorOf[V any](_ V, err error) error { return err }

func registerError[T, K any](t testing.TB, db *mapper.DB, opts ...mapper.RegisterOption) error {
	return errorOf(mapper.Register[T, K](t.Context(), db, opts...))
}

// storedEntries returns copies of all that a space holds, in key order.
func storedEntries(t testing.TB, store stores.Store, space string) (entries []stores.Entry) {
	t.Helper()
	_, err := store.Scan(t.Context(), []stores.Range{{Space: space}}, func(_ int, e stores.Entry) (bool, error) {
		entries = append(entries, stores.Entry{Key: bytes.Clone(e.Key), Value: bytes.Clone(e.Value), Expires: e.Expires})
		return true, nil
	})
	ok(t, err)
	slices.SortFunc(entries, func(a, b stores.Entry) int { return bytes.Compare(a.Key, b.Key) })
	return entries
}

// together runs work in n goroutines, and demands that all succeed.
func together(t testing.TB, n int, work func(i int) error) {
	t.Helper()
	failures := make([]error, n)
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { failures[i] = work(i) })
	}
	group.Wait()
	ok(t, errors.Join(failures...))
}
