package servicesuite_test

import (
	"errors"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

func TestMain(m *testing.M) { teststores.Main(m) }

type session struct {
	_     struct{}  `kv:"entity=sessions"`
	ID    int64     `kv:"key,auto"`
	Until time.Time `kv:"expires"`
}

type account struct {
	_       struct{} `kv:"entity=accounts"`
	ID      int64    `kv:"key"`
	Balance int      `kv:"index"`
}

func want(t *testing.T, got, kind error) {
	t.Helper()
	if !errors.Is(got, kind) {
		t.Fatalf("got error %v, want %v", got, kind)
	}
}

func newDB(t *testing.T, store stores.Store, opts ...mapper.Option) *mapper.DB {
	t.Helper()
	db, err := mapper.New(t.Context(), store, opts...)
	want(t, err, nil)
	t.Cleanup(func() { want(t, db.Close(), nil) })
	return db
}

func openFile(t *testing.T, path string) *mapper.DB {
	t.Helper()
	store, err := stores.Open(t.Context(), path, stores.Options{})
	want(t, err, nil)
	return newDB(t, store)
}

func register[T any](t *testing.T, db *mapper.DB) *mapper.Collection[T, int64] {
	t.Helper()
	c, err := mapper.Register[T, int64](t.Context(), db)
	want(t, err, nil)
	return c
}
