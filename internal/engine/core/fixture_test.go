package core_test

import (
	"errors"
	"reflect"
	"testing"

	_ "github.com/kvmap/kvmap/codec/msgpack"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/integrity"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

type user struct {
	_       struct{} `kv:"entity=users"`
	ID      int64    `kv:"key,auto"`
	Email   string   `kv:"unique"`
	Boss    int64    `kv:"ref=users,ondelete=unlink"`
	Version int      `kv:"version"`
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func want(t *testing.T, got, kind error) {
	t.Helper()
	if !errors.Is(got, kind) {
		t.Fatalf("got %v, want %v", got, kind)
	}
}

func key(id int64) []byte { return tuple.AppendUint(nil, uint64(id)) }

// fixture is a store of users.
type fixture struct {
	*testing.T
	store  *mock.Store
	db     *core.DB
	users  *engine.Collection
	schema *entity.Schema
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, store: mock.NewStore()}
	db := engine.New(f.store)
	f.db = db.Core()
	f.users = must(db.Register(t.Context(), reflect.TypeFor[user](), reflect.TypeFor[int64](), nil))
	f.schema = must(f.users.Handle.Schema())
	return f
}

// eachForm runs a test with users as structs and as documents, since the rules are the same.
func eachForm(t *testing.T, test func(f *fixture, value func(user) core.Value)) {
	t.Run("struct", func(t *testing.T) {
		test(newFixture(t), func(u user) core.Value { return core.Struct(mem.Of(&u)) })
	})
	t.Run("document", func(t *testing.T) {
		f := newFixture(t)
		test(f, f.document)
	})
}

func (f *fixture) document(u user) core.Value {
	return core.Document(must(f.schema.DocumentOf(mem.Of(&u))))
}

// write applies mutations of users in one transaction, and sets the keys that they lack.
func (f *fixture) write(mutations ...*core.Mutation) error {
	ctx := f.Context()
	return f.db.Transact(ctx, func(tx *core.Tx) error {
		return tx.Write(ctx, func(w *core.Writer) error {
			for _, m := range mutations {
				m.Entity = f.users.Handle
				if m.Key != nil {
					continue
				}
				if err := w.AssignKeys(ctx, m); err != nil {
					return err
				}
			}
			return w.Apply(ctx, mutations...)
		})
	})
}

func (f *fixture) put(values ...core.Value) error {
	var mutations []*core.Mutation
	for _, value := range values {
		mutations = append(mutations, &core.Mutation{Value: value})
	}
	return f.write(mutations...)
}

// holds checks that the store has these users and no others, and passes Verify.
func (f *fixture) holds(users ...user) {
	f.Helper()
	var got []user
	for _, p := range must((&engine.Query{Collection: f.users}).List(f.Context())) {
		got = append(got, *mem.As[user](p))
	}
	if !reflect.DeepEqual(got, users) {
		f.Fatalf("the store has %+v, want %+v", got, users)
	}
	if problems := must(integrity.Verify(f.Context(), f.db)); len(problems) > 0 {
		f.Fatalf("Verify found %v", problems)
	}
}

func (f *fixture) damage(id int64) {
	garbage := stores.Write{Space: "users", Key: key(id), Value: []byte("garbage")}
	want(f.T, f.store.Commit(f.Context(), &stores.Batch{Writes: []stores.Write{garbage}}), nil)
}
