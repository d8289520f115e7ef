package mappersuite_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func TestANameTagCannotRenameAFieldThatAPluginStored(t *testing.T) {
	s := mock.NewStore()
	ok(t, program[named[int]](t, s, "stdjson").Put(t.Context(), &named[int]{1, "Ada"}))
	_, err := mapper.Register[valued[string], int](t.Context(), newDB(t, s.Reopen()),
		mapper.Tag("_", "entity=things,codec=stdjson"), mapper.Tag("V", "name=Name"))
	fails(t, err, mapper.ErrSchema, "field V", "Go name Name")

	s = mock.NewStore()
	ok(t, program[valued[string]](t, s, "stdjson", mapper.Tag("V", "name=Name")).Put(t.Context(), &valued[string]{1, "Ada"}))
	if got := fetch(t, program[valued[string]](t, s, "stdjson", mapper.Tag("V", "name=Name")), 1); got.V != "Ada" {
		t.Errorf("a name tag that was there from the start reads %q", got.V)
	}
}

func TestAProgramThatCannotSeeAPluginsReferenceDoesNotDeleteItsTarget(t *testing.T) {
	type resident struct {
		ID      int `kv:"key"`
		Name    string
		Country string `kv:"ref=countries,ondelete=restrict"`
	}
	s := mock.NewStore()
	db := newDB(t, s)
	register[named[int], int](t, db, mapper.Tag("_", "entity=things,codec=stdjson"))
	countries := register[country, string](t, db)
	ok(t, countries.Put(t.Context(), &country{Code: "cz"}))
	ok(t, program[resident](t, s, "stdjson").Put(t.Context(), &resident{1, "Ada", "cz"}))

	fails(t, countries.Delete(t.Context(), "cz"), mapper.ErrSchema)
	problems, err := db.Verify(t.Context())
	fails(t, err, mapper.ErrSchema)
	if len(problems) > 0 {
		t.Errorf("Verify blames the data: %v", problems)
	}
}

func TestAfterAVersionConflictTheCacheHasTheNewRecord(t *testing.T) {
	s := mock.NewStore()
	mine := register[article, int](t, newDB(t, s.Shared(), mapper.Cache(1<<20, time.Hour)))
	theirs := register[article, int](t, newDB(t, s.Shared()))
	a := new(article)
	ok(t, theirs.Put(t.Context(), a))
	stale := fetch(t, mine, a.ID)
	ok(t, theirs.Put(t.Context(), a))

	fails(t, mine.Put(t.Context(), stale), mapper.ErrConflict)
	ok(t, mine.Put(t.Context(), fetch(t, mine, a.ID)))
}

func TestReindexFreesWhatAFailedBuildLeftBehind(t *testing.T) {
	s := mock.NewStore()
	people := program[named[int]](t, s, "msgpack")
	for id := range 150 { // the first batch of the build has no duplicate
		ok(t, people.Put(t.Context(), &named[int]{id + 1, strconv.Itoa(id % 149)}))
	}
	crashing := s.Reopen()
	crashing.On(mock.DropSpace).Fail(nil)
	_, err := mapper.Register[named[int], int](t.Context(), newDB(t, crashing), mapper.Tag("_", "entity=things"), mapper.Tag("Name", "unique"))
	fails(t, err, mapper.ErrExists)

	left := func() bool {
		spaces, err := s.Spaces(t.Context())
		ok(t, err)
		return slices.Contains(spaces, "things$1")
	}
	before := left()
	ok(t, people.Reindex(t.Context()))
	if !before || left() {
		t.Errorf("the index's space is there before Reindex: %t, and after: %t", before, left())
	}
}
