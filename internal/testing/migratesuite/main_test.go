package migratesuite_test

import (
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

func TestMain(m *testing.M) { teststores.Main(m) }

type team struct {
	_    struct{} `kv:"entity=teams,codec=json"`
	ID   int64    `kv:"key,auto"`
	Name string
}

type address struct {
	Street string `kv:"index"`
	Zip    int
}

type user struct {
	_       struct{} `kv:"entity=users"`
	ID      int64    `kv:"key,auto"`
	Email   string   `kv:"unique"`
	City    string   `kv:"index"`
	Team    int64    `kv:"ref=teams,ondelete=restrict"`
	Homes   []address
	Version int `kv:"version"`
}

type session struct {
	_     struct{}  `kv:"entity=sessions"`
	Token string    `kv:"key"`
	Until time.Time `kv:"expires"`
}

var farOff = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func second[T any](_ T, err error) error { return err }

func open(t testing.TB, store stores.Store) *mapper.DB {
	t.Helper()
	db, err := mapper.New(t.Context(), store)
	ok(t, err)
	return db
}

func register[T, K any](t testing.TB, db *mapper.DB) *mapper.Collection[T, K] {
	t.Helper()
	c, err := mapper.Register[T, K](t.Context(), db)
	ok(t, err)
	return c
}

func list[T, K any](t testing.TB, c *mapper.Collection[T, K], conds ...mapper.Cond) []*T {
	t.Helper()
	found, err := c.Where(conds...).List(t.Context())
	ok(t, err)
	return found
}

func sound(t testing.TB, db *mapper.DB) {
	t.Helper()
	problems, err := db.Verify(t.Context())
	ok(t, err)
	equal(t, problems, nil)
}

// seed stores team 1, a session, and n users with the keys from 1.
func seed(t testing.TB, store stores.Store, n int) (*mapper.DB, *mapper.Collection[user, int64]) {
	t.Helper()
	db := open(t, store)
	ok(t, register[team, int64](t, db).Put(t.Context(), &team{Name: "core"}))
	ok(t, register[session, string](t, db).Put(t.Context(), &session{Token: "s", Until: farOff}))
	users := register[user, int64](t, db)
	ok(t, second(users.Import(t.Context(), func(yield func(*user, error) bool) {
		for i, more := 1, true; more && i <= n; i++ {
			homes := []address{{fmt.Sprint("s", i), i}, {"shared", 0}}
			more = yield(&user{ID: int64(i), Email: fmt.Sprint("u", i), City: fmt.Sprint("c", i%3), Team: 1, Homes: homes}, nil)
		}
	})))
	return db, users
}
