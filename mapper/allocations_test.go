//go:build !race

package mapper_test

// The race detector makes sync.Pool drop items at random, so these are left out with it.

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/lazy"
	"github.com/kvmap/kvmap/mapper"
)

func TestHotPathsAllocateLittle(t *testing.T) {
	type place struct {
		_      struct{} `kv:"entity=places"`
		ID     int64    `kv:"key"`
		Street string
	}
	type person struct {
		_         struct{} `kv:"entity=people"`
		ID        int64    `kv:"key"`
		Email     string   `kv:"unique"`
		City      string   `kv:"index"`
		Age       int
		Created   time.Time `kv:"index"`
		Tags      []string
		Bio       string
		PlaceKeys []int64          `kv:"ref=places"`
		Places    lazy.Many[place] `kv:"join=PlaceKeys"`
	}
	ctx := t.Context()
	db, err := mapper.Open(ctx, filepath.Join(t.TempDir(), "app.db"))
	ok(t, err)
	defer db.Close()
	people := register[person, int64](t, db)
	var all []*person
	var keys []int64
	for id := int64(1001); id <= 1100; id++ {
		p := &person{ID: id, Email: fmt.Sprint(id, "@example.com"), City: "Prague", Created: time.Unix(id, 0), Tags: []string{"a", "b", "c"}, Bio: strings.Repeat("x", 120)}
		p.Places.Set([]*place{{ID: 3 * id, Street: "one"}, {ID: 3*id + 1, Street: "two"}, {ID: 3*id + 2, Street: "three"}})
		all = append(all, p)
		keys = append(keys, id)
	}
	ok(t, people.Saving("Places").Put(ctx, all...))
	joined := people.With("Places")

	pin := func(name string, most float64, call func() error) {
		if got := testing.AllocsPerRun(50, func() { ok(t, call()) }); got > most {
			t.Errorf("%s allocates %v times, and may %v", name, got, most)
		}
	}
	pin("a get", 5, func() error { return errorOf(people.Get(ctx, 1050)) })
	pin("a get of 100", 125, func() error { return errorOf(people.GetMany(ctx, keys)) })
	pin("a join of 100 and 300", 550, func() error { return errorOf(joined.GetMany(ctx, keys)) })
	pin("a unique lookup", 8, func() error { return errorOf(people.Where(mapper.Eq("Email", all[7].Email)).First(ctx)) })
	pin("a query for 100", 130, func() error { return errorOf(people.Where(mapper.Eq("City", "Prague")).List(ctx)) })
	pin("a count", 2, func() error { return errorOf(people.Where(mapper.Eq("City", "Prague")).Count(ctx)) })
	pin("a scan that finds none", 3, func() error { return errorOf(people.Where(mapper.Eq("Age", 7)).List(ctx)) })
	pin("a put of 100", 510, func() error { return people.Put(ctx, all...) })
}
