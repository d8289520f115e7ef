package fuzz

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

type user struct {
	_       struct{} `kv:"entity=users,index=City+Age"`
	ID      int64    `kv:"key,auto"`
	Version int      `kv:"version"`
	Email   string   `kv:"unique"`
	City    string
	Age     int8
	Score   *float64
	Tags    []string `kv:"index"`
	Born    time.Time
	Friend  int64 `kv:"ref=users,ondelete=unlink"`
}

type orderKey struct {
	User int64
	Code [2]byte
}

type order struct {
	_     struct{}  `kv:"entity=orders,codec=json"`
	Key   orderKey  `kv:"key"`
	Until time.Time `kv:"expires"`
	Lines map[string]line
	Extra any
}

type line struct {
	Amounts [2]uint16
	Parts   []line
}

// shop is a store with a few records of each entity.
type shop struct {
	store *mock.Store
	db    *mapper.DB
	users *mapper.Collection[user, int64]
}

func newShop(t testing.TB, users int) shop {
	s := shop{store: mock.NewStore()}
	s.db = must(mapper.New(t.Context(), s.store))
	s.users = must(mapper.Register[user, int64](t.Context(), s.db))
	orders := must(mapper.Register[order, orderKey](t.Context(), s.db))
	for i := range users {
		u := &user{
			Email: fmt.Sprint(i*7%20, "@x"), City: []string{"Brno", "Lima", ""}[i%3], Age: int8(i % 4), Tags: []string{"a", "b"}[:i%3],
			Born: time.Unix(int64(i)-2, 0).UTC(), Friend: int64(i),
		}
		if i%2 == 0 {
			u.Score = new(float64(i) / 4)
		}
		must(0, s.users.Put(t.Context(), u))
	}
	must(0, orders.Put(t.Context(), &order{Key: orderKey{1, [2]byte{1}}, Lines: map[string]line{"a": {Parts: []line{{}}}}, Extra: []any{1, "x"}}))
	return s
}

func export(t testing.TB, db *core.DB) ([]byte, error) {
	entities, err := untyped.Load(t.Context(), db)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = dump.Export(t.Context(), &text, entities)
	return text.Bytes(), err
}

// must is for what no input affects.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var kinds = []error{
	errs.ErrInvalid, errs.ErrSchema, errs.ErrCorrupt, errs.ErrTooLarge, errs.ErrUnsupported, errs.ErrExists, errs.ErrNotFound, errs.ErrConflict,
}

// refused reports whether there is an error, and requires that it has a kind.
func refused(t *testing.T, err error) bool {
	t.Helper()
	if err != nil && !slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }) {
		t.Fatalf("an error of no kind: %v", err)
	}
	return err != nil
}
