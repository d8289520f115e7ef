package integrity_test

import (
	"errors"
	"slices"
	"strconv"
	"testing"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/batch"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/integrity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

type user struct {
	_      struct{} `kv:"entity=users"`
	ID     int      `kv:"key"`
	Email  string   `kv:"unique"`
	Boss   int      `kv:"ref=users,ondelete=restrict"`
	Friend int      `kv:"ref=users"`
}

// plainUser is user before it had an index.
type plainUser struct {
	_     struct{} `kv:"entity=users"`
	ID    int      `kv:"key"`
	Email string
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func register[T any](t *testing.T, store stores.Store) (*mapper.Collection[T, int], error) {
	db, err := mapper.New(t.Context(), store)
	check(t, err)
	return mapper.Register[T, int](t.Context(), db)
}

func storeWith[T any](t *testing.T, records ...*T) stores.Store {
	store := mock.NewStore()
	collection, err := register[T](t, store)
	check(t, err)
	check(t, collection.Put(t.Context(), records...))
	return store
}

// tamper changes the store behind the engine's back.
func tamper(t *testing.T, store stores.Store, write stores.Write) {
	check(t, store.Commit(t.Context(), &stores.Batch{Writes: []stores.Write{write}}))
}

func key(id int64) []byte { return tuple.AppendInt(nil, id) }

func usersEntry(t *testing.T, store stores.Store) *catalog.Entity {
	entries, err := catalog.Load(t.Context(), store, "users")
	check(t, err)
	return entries[0]
}

// emailIndex returns the space of the index on Email, and its entries.
func emailIndex(t *testing.T, store stores.Store) (space string, entries []stores.Entry) {
	e := usersEntry(t, store)
	i := slices.IndexFunc(e.Indexes, func(x catalog.Index) bool { return x.Unique })
	space = e.IndexSpace(e.Indexes[i].ID)
	check(t, batch.Pages(t.Context(), store, stores.Range{Space: space}, batch.NewSizer(), func(page []stores.Entry) error {
		entries = append(entries, page...)
		return nil
	}))
	return space, entries
}

func wantFaults(t *testing.T, store stores.Store, want ...integrity.Fault) {
	t.Helper()
	findings, err := integrity.Verify(t.Context(), core.New(store))
	check(t, err)
	var got []integrity.Fault
	for _, f := range findings {
		got = append(got, f.Fault)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("got the faults %v, want %v", got, want)
	}
}

func reindex(t *testing.T, store stores.Store, names ...string) error {
	h, err := core.New(store).Schemas.Entity(t.Context(), "users")
	check(t, err)
	return integrity.Reindex(t.Context(), h, names)
}

func TestReindexRepairsWhatVerifyFinds(t *testing.T) {
	store := storeWith(t, &user{ID: 1, Email: "a"}, &user{ID: 2, Email: "b"})
	wantFaults(t, store)

	space, entries := emailIndex(t, store)
	tamper(t, store, stores.Write{Space: space, Key: entries[0].Key, Delete: true})
	tamper(t, store, stores.Write{Space: space, Key: tuple.AppendString(nil, []byte("nobody's")), Value: key(2)})
	wantFaults(t, store, integrity.MissingEntry, integrity.StaleEntry)

	if err := reindex(t, store, "Age"); !errors.Is(err, errs.ErrInvalid) {
		t.Errorf("an unknown index: got %v, want ErrInvalid", err)
	}
	check(t, reindex(t, store, "Email"))
	wantFaults(t, store)
}

func TestADamagedRecordKeepsItsIndexEntries(t *testing.T) {
	store := storeWith(t, &user{ID: 1, Email: "a"})
	tamper(t, store, stores.Write{Space: "users", Key: key(1), Value: []byte("not a record")})
	check(t, reindex(t, store))
	wantFaults(t, store, integrity.BadRecord)
	if _, entries := emailIndex(t, store); len(entries) != 1 {
		t.Errorf("the index has %d entries, want 1", len(entries))
	}
}

func TestVerifyTellsBrokenReferencesFromDanglingOnes(t *testing.T) {
	store := storeWith(t, &user{ID: 1, Email: "a"}, &user{ID: 2, Email: "b", Boss: 1, Friend: 1})
	tamper(t, store, stores.Write{Space: "users", Key: key(1), Delete: true})
	check(t, reindex(t, store))
	wantFaults(t, store, integrity.BrokenRef, integrity.DanglingRef)
}

func TestABuildAddsEveryRecord(t *testing.T) {
	const count = 2*batch.MaxRecords + 1 // several runs, and several commits in the last
	users := make([]*plainUser, count)
	for i := range users {
		users[i] = &plainUser{ID: i + 1, Email: strconv.Itoa(count - i)}
	}
	store := storeWith(t, users...)
	_, err := register[user](t, store)
	check(t, err)
	if _, entries := emailIndex(t, store); len(entries) != count {
		t.Errorf("the index has %d entries, want %d", len(entries), count)
	}
	if slices.ContainsFunc(usersEntry(t, store).Indexes, func(x catalog.Index) bool { return x.Building }) {
		t.Error("an index is unfinished")
	}
	wantFaults(t, store)
}

func TestDuplicatesEndTheBuildOfAUniqueIndex(t *testing.T) {
	store := storeWith(t, &plainUser{ID: 1, Email: "a"}, &plainUser{ID: 2, Email: "a"})
	if _, err := register[user](t, store); !errors.Is(err, errs.ErrExists) {
		t.Fatalf("got %v, want ErrExists", err)
	}
	for _, x := range usersEntry(t, store).Indexes {
		if x.Unique || x.Building {
			t.Errorf("the catalog keeps the index %+v", x)
		}
	}
}
