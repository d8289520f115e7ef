package hooksuite_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/lazy"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

func TestMain(m *testing.M) { teststores.Main(m) }

// item fits every store.
type item struct {
	_  struct{} `kv:"entity=items"`
	ID int64    `kv:"key,auto"`
	N  int
}

type team struct {
	_    struct{} `kv:"entity=teams"`
	ID   int64    `kv:"key,auto"`
	Name string
}

type member struct {
	_       struct{} `kv:"entity=members"`
	ID      int64    `kv:"key,auto"`
	Name    string   `kv:"unique"`
	TeamID  int64    `kv:"ref=teams,ondelete=cascade"`
	GuestOf int64    `kv:"ref=teams,ondelete=unlink"`

	Team lazy.One[team] `kv:"join=TeamID"`
}

var errRefused = errors.New("refused")

func eachDB(t *testing.T, test func(t *testing.T, db *mapper.DB)) {
	t.Helper()
	teststores.All(t, func(t *testing.T, place *teststores.Place) { test(t, newDB(t, place.Open(t))) })
}

func eachAtomicDB(t *testing.T, test func(t *testing.T, db *mapper.DB)) {
	t.Helper()
	teststores.Each(t, func(t *testing.T, place *teststores.Place) { test(t, newDB(t, place.Open(t))) })
}

func newDB(t *testing.T, store stores.Store) *mapper.DB {
	t.Helper()
	db := must(mapper.New(t.Context(), store))(t)
	t.Cleanup(func() { ok(t, db.Close()) })
	return db
}

func register[T any](t *testing.T, db *mapper.DB, opts ...mapper.RegisterOption) *mapper.Collection[T, int64] {
	t.Helper()
	return must(mapper.Register[T, int64](t.Context(), db, opts...))(t)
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

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

// fails demands an error of a kind, whose text has a phrase.
func fails(t *testing.T, err, kind error, phrase string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), phrase) {
		t.Fatalf("got error %v, want %v with %q", err, kind, phrase)
	}
}

func count[T any](t *testing.T, c *mapper.Collection[T, int64]) int {
	t.Helper()
	return len(must(c.Where().List(t.Context()))(t))
}

func each[T any](values ...*T) func(func(*T, error) bool) {
	return func(yield func(*T, error) bool) {
		for _, v := range values {
			if !yield(v, nil) {
				return
			}
		}
	}
}

// journal has the events that have committed.
type journal struct {
	mu     sync.Mutex
	events []string
}

func (j *journal) afterCommit(ctx context.Context, event string) {
	mapper.AfterCommit(ctx, func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.events = append(j.events, event)
	})
}

// has demands the events since its last call.
func (j *journal) has(t *testing.T, events ...string) {
	t.Helper()
	equal(t, j.events, events)
	j.events = nil
}

// follow notes each write of an entity as "old>next".
func follow[T, V any](c *mapper.Collection[T, int64], show func(*T) V) *journal {
	j := new(journal)
	text := func(v *T) string {
		if v == nil {
			return ""
		}
		return fmt.Sprint(show(v))
	}
	c.OnWrite(func(ctx context.Context, old, next *T) error {
		j.afterCommit(ctx, text(old)+">"+text(next))
		return nil
	})
	return j
}

func itemN(v *item) int { return v.N }
