package watchsuite_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

func TestMain(m *testing.M) { teststores.Main(m) }

type note struct {
	_    struct{} `kv:"entity=notes,changes=1h"`
	ID   int64    `kv:"key"`
	Text string
}

func (n *note) String() string {
	if n == nil {
		return "-"
	}
	return n.Text
}

// plainNote is a note of a program that lacks the tag.
type plainNote struct {
	_    struct{} `kv:"entity=notes"`
	ID   int64    `kv:"key"`
	Text string
}

type notes = mapper.Collection[note, int64]

var errRefused = errors.New("refused")

func eachDB(t *testing.T, test func(t *testing.T, db *mapper.DB)) {
	t.Helper()
	teststores.Each(t, func(t *testing.T, place *teststores.Place) { test(t, newDB(t, place.Open(t))) })
}

func newDB(t *testing.T, store stores.Store, opts ...mapper.Option) *mapper.DB {
	t.Helper()
	db := must(mapper.New(t.Context(), store, opts...))(t)
	t.Cleanup(func() { ok(t, db.Close()) })
	return db
}

func register[T any](t *testing.T, db *mapper.DB, opts ...mapper.RegisterOption) *mapper.Collection[T, int64] {
	t.Helper()
	return must(mapper.Register[T, int64](t.Context(), db, opts...))(t)
}

func put(t *testing.T, c *notes, id int64, text string) {
	t.Helper()
	ok(t, c.Put(t.Context(), &note{ID: id, Text: text}))
}

func position[T any](t *testing.T, c *mapper.Collection[T, int64]) string {
	t.Helper()
	return must(c.Position(t.Context()))(t)
}

// patience ends a Watch that waits for what will never come.
const patience = time.Minute

// watcher pulls the results of one Watch.
type watcher[T any] struct {
	t    *testing.T
	pull func() (mapper.Change[T, int64], error, bool)
}

func watch[T any](t *testing.T, c *mapper.Collection[T, int64], cursor string) watcher[T] {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	pull, stop := iter.Pull2(c.Watch(ctx, cursor))
	t.Cleanup(cancel)
	t.Cleanup(stop)
	return watcher[T]{t: t, pull: pull}
}

func (w watcher[T]) next() mapper.Change[T, int64] {
	w.t.Helper()
	change, err, _ := w.pull()
	ok(w.t, err)
	return change
}

// expect demands the next changes, each written as "KEY OLD>NEW". It returns their cursors.
func (w watcher[T]) expect(want ...string) (cursors []string) {
	w.t.Helper()
	for _, text := range want {
		change := w.next()
		equal(w.t, fmt.Sprintf("%d %v>%v", change.Key, change.Old, change.New), text)
		cursors = append(cursors, change.Cursor)
	}
	return cursors
}

// ends demands an error, and then the end of the sequence.
func (w watcher[T]) ends(kind error, phrase string) {
	w.t.Helper()
	_, err, _ := w.pull()
	fails(w.t, err, kind, phrase)
	_, _, more := w.pull()
	equal(w.t, more, false)
}

// logged demands that the log has just some changes after a cursor.
func logged[T any](t *testing.T, c *mapper.Collection[T, int64], cursor string, want ...string) {
	t.Helper()
	if len(want) > 0 {
		cursor = watch(t, c, cursor).expect(want...)[len(want)-1]
	}
	equal(t, cursor, position(t, c))
}

// firstError watches in the background, and sends what ends that.
func firstError(ctx context.Context, c *notes, cursor string) <-chan error {
	ended := make(chan error, 1)
	go func() {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		for _, err := range c.Watch(ctx, cursor) {
			if err != nil {
				ended <- err
			}
		}
	}()
	return ended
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
