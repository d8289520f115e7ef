package query_test

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"slices"
	"testing"

	_ "github.com/kvmap/kvmap/codec/msgpack"
	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/format/crypt"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/index"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

type user struct {
	_     struct{} `kv:"entity=users,index=City+Age"`
	ID    int      `kv:"key"`
	Email string   `kv:"unique"`
	City  string   `kv:"index"`
	Age   int      `kv:"index"`
	Tags  []string `kv:"index"`
	Score *int     `kv:"unique"`
	Name  string
	Nick  string `kv:"fold,index"`
	Bio   string `kv:"words"`
}

var (
	cities = []string{"Oslo", "Prague", "Porto", "Rome"}
	nicks  = []string{"Émile", "éMILE", "ada", "ADA", "Bob"}
	bios   = []string{"", "Red fox", "red", "FOX trot", "reed trot", "fog", "hen"}
	tags   = []string{"a", "b", "c"}
)

// someUsers returns users with the IDs 1 to n. No field but the key is in key order.
func someUsers(n int) []user {
	users := make([]user, n)
	for i := range users {
		id := i + 1
		u := user{ID: id, Email: email(id), City: cities[id*7%len(cities)], Age: id * 13 % 50, Name: fmt.Sprint("name", id%5)}
		u.Nick = nicks[id*3%len(nicks)]
		u.Bio = bios[id%len(bios)] + " " + bios[id%3]
		for bit, tag := range tags {
			if id>>bit&1 == 1 {
				u.Tags = append(u.Tags, tag)
			}
		}
		if id%3 != 0 {
			u.Score = new(n - id)
		}
		users[i] = u
	}
	return users
}

func email(id int) string { return fmt.Sprint(id, "@example.com") }

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a store with the records of one entity and their index entries. A
// record's value is its bare document, and its key begins with an integer.
type fixture[T any] struct {
	t       *testing.T
	store   *mock.Store
	model   *schema.Model
	entity  *catalog.Entity
	key     *doc.Path
	indexes []*index.Index
	cipher  *crypt.Cipher
}

func newFixture[T any](t *testing.T, records ...T) *fixture[T] {
	return newFixtureWith(t, nil, records...)
}

// newFixtureWith adds indexes to those of T's tags.
func newFixtureWith[T any](t *testing.T, indexes []schema.Index, records ...T) *fixture[T] {
	model, err := schema.Source{Go: reflect.TypeFor[T](), Indexes: indexes}.Build(nil)
	ok(t, err)
	merged, err := catalog.Merge(&catalog.Entity{Name: model.Entity.Name}, model.Entity)
	ok(t, err)
	f := &fixture[T]{t: t, store: mock.NewStore(), model: model, entity: merged.Entity}
	t.Cleanup(func() { ok(t, f.store.Close()) })
	f.key, err = doc.Resolve(f.entity.Type, f.entity.Key, false)
	ok(t, err)
	for _, def := range f.entity.Indexes {
		x, err := index.New(f.entity, def, nil)
		ok(t, err)
		f.indexes = append(f.indexes, x)
	}
	f.put(f.indexes, records...)
	return f
}

// encrypted returns a fixture on the same store, with hashed indexes in spaces of their own.
func (f *fixture[T]) encrypted(clearFields []string, records []T) *fixture[T] {
	ring, err := crypt.NewKeyring(bytes.Repeat([]byte{1}, crypt.KeySize))
	ok(f.t, err)
	hashed := *f
	hashed.entity = f.entity.Renumbered(f.entity.LastIndex)
	f.entity.LastIndex = hashed.entity.LastIndex
	hashed.entity.Encrypted = true
	hashed.entity.Clear = clearFields
	params, err := ring.Adopt(nil)
	ok(f.t, err)
	hashed.cipher, err = ring.Unlock(f.entity.Name, params)
	ok(f.t, err)
	hashed.indexes = nil
	for _, def := range hashed.entity.Indexes {
		x, err := index.New(hashed.entity, def, hashed.cipher)
		ok(f.t, err)
		hashed.indexes = append(hashed.indexes, x)
	}
	hashed.put(hashed.indexes, records...)
	return &hashed
}

func (f *fixture[T]) encode(record T) (key, document []byte) {
	document, err := f.model.Plan.Append(nil, mem.Of(&record))
	ok(f.t, err)
	key, err = f.key.AppendTuple(nil, document)
	ok(f.t, err)
	return key, document
}

// put writes records, and adds their entries to the given indexes.
func (f *fixture[T]) put(indexes []*index.Index, records ...T) {
	var b stores.Batch
	for _, record := range records {
		key, document := f.encode(record)
		b.Writes = append(b.Writes, stores.Write{Space: f.entity.Name, Key: key, Value: document})
		for _, x := range indexes {
			var entries index.Entries
			ok(f.t, entries.Derive(x, key, document))
			for _, e := range entries.List {
				b.Writes = append(b.Writes, stores.Write{Space: x.Space, Key: e.Key, Value: e.Value(key)})
			}
		}
	}
	ok(f.t, f.store.Commit(f.t.Context(), &b))
	f.store.ResetCalls()
}

// table returns a table that knows of all the indexes.
func (f *fixture[T]) table() *query.Table { return f.tableWith(f.indexes, true) }

func (f *fixture[T]) tableWith(indexes []*index.Index, ordered bool) *query.Table {
	table := query.NewTable(f.entity, f.model.Entity.Type, f.key, indexes, ordered)
	table.Cipher = f.cipher
	return table
}

func (f *fixture[T]) plan(table *query.Table, spec query.Spec) *query.Plan {
	f.t.Helper()
	plan, err := table.Plan(spec)
	ok(f.t, err)
	return plan
}

// list runs a plan, and returns the IDs of its results.
func (f *fixture[T]) list(plan *query.Plan, chunk int) []int {
	f.t.Helper()
	ids, err := newCursor(plan, chunk).List(f.t.Context(), f.store)
	ok(f.t, err)
	return ids
}

func (f *fixture[T]) count(table *query.Table, spec query.Spec) int {
	f.t.Helper()
	spec.Counting = true
	n, err := newCursor(f.plan(table, spec), query.BulkChunk).Count(f.t.Context(), f.store)
	ok(f.t, err)
	return n
}

// listByPages returns the IDs of all results, which it reads with a new plan for each page.
func (f *fixture[T]) listByPages(table *query.Table, spec query.Spec, size int) []int {
	f.t.Helper()
	spec.Limited = true
	spec.Limit = size
	var all []int
	pageCursor := ""
	for {
		plan := f.plan(table, spec)
		if pageCursor != "" {
			ok(f.t, plan.StartAfter(pageCursor))
		}
		cursor := newCursor(plan, query.BulkChunk)
		cursor.TrackPositions = true
		page, err := cursor.List(f.t.Context(), f.store)
		ok(f.t, err)
		if len(page) > 0 && slices.Contains(all, page[0]) {
			f.t.Fatalf("%s: a page repeats %d", plan.Explain(), page[0])
		}
		all = append(all, page...)
		if len(page) < size {
			return all
		}
		pageCursor = plan.PageCursor(cursor.Positions()[size-1])
	}
}

func newCursor(plan *query.Plan, chunk int) *query.Cursor[int] {
	return &query.Cursor[int]{Plan: plan, Rows: new(idRows), Chunk: chunk}
}

// idRows gives each record as its ID, and counts the records that it is asked about.
type idRows struct {
	key, document []byte
	opened, made  int
}

func (r *idRows) Expect(int)           {}
func (r *idRows) Doc() ([]byte, error) { return r.document, nil }

func (r *idRows) Open(key, value []byte) error {
	r.key = key
	r.document = value
	r.opened++
	return nil
}

func (r *idRows) Make() (int, error) {
	r.made++
	return idOf(r.key), nil
}

// idOf decodes the positive integer that a key begins with.
func idOf(key []byte) int {
	rest, _ := tuple.Skip(key, 1)
	id := 0
	for _, b := range key[1 : len(key)-len(rest)] {
		id = id<<8 | int(b)
	}
	return id
}

func keyOf(id int) []byte { return tuple.AppendInt(nil, int64(id)) }

// keepEven is a Filter.
func keepEven(_ context.Context, ids []int) ([]bool, error) {
	keep := make([]bool, len(ids))
	for i, id := range ids {
		keep[i] = id%2 == 0
	}
	return keep, nil
}

func is(field string, op query.Op, value any) query.Cond {
	return query.Cond{Op: op, Field: field, Value: value}
}

func in(field string, values ...any) query.Cond { return is(field, query.In, values) }

func and(conds ...query.Cond) query.Cond { return query.Cond{Op: query.And, Value: conds} }
func or(conds ...query.Cond) query.Cond  { return query.Cond{Op: query.Or, Value: conds} }
func not(conds ...query.Cond) query.Cond { return query.Cond{Op: query.Not, Value: conds} }

func where(conds ...query.Cond) query.Spec { return query.Spec{Conds: conds} }

func orderBy(spec query.Spec, fields ...string) query.Spec {
	spec.Order = fields
	return spec
}

func window(spec query.Spec, offset, limit int) query.Spec {
	spec.Offset = offset
	spec.Limit = limit
	spec.Limited = true
	return spec
}

func wantIDs(t *testing.T, got []int, want ...int) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got the IDs %v, want %v", got, want)
	}
}
