package browse_test

import (
	"reflect"
	"testing"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func TestAssignmentsReachBehindNilAndKeepAConcurrentChange(t *testing.T) {
	type home struct{ City, Street string }
	type person struct {
		_    struct{} `kv:"entity=people"`
		ID   int      `kv:"key"`
		Name string
		Home *home
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx := t.Context()
	store := mock.NewStore().Shared()
	db, err := mapper.New(ctx, store)
	check(err)
	people, err := mapper.Register[person, int](ctx, db)
	check(err)
	check(people.Put(ctx, &person{ID: 1, Name: "Ada"}))
	all, err := untyped.Load(ctx, core.New(store))
	check(err)
	assignments, err := browse.ReadAssignments(new(jsondoc.Input), all[0], []string{"Home.City=Brno"})
	check(err)

	runs := 0
	_, err = all[0].Modify(ctx, tuple.AppendInt(nil, 1), func(document []byte) ([]byte, error) {
		runs++
		if runs == 1 {
			check(people.Put(ctx, &person{ID: 1, Name: "Augusta"}))
		}
		return assignments.Apply(document)
	})
	check(err)
	got, err := people.Get(ctx, 1)
	check(err)
	if want := (&person{ID: 1, Name: "Augusta", Home: &home{City: "Brno"}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, with %+v", got, got.Home)
	}
}
