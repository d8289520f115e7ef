package postgres

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/kvmap/kvmap/stores"
)

// maxGetKeys is the most keys in a request.
const maxGetKeys = 10_000

func (e *engine) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	return e.gets.Get(ctx, keys, visit)
}

// get is the progress of a fetch, which outlasts a failed attempt.
type get struct {
	keys    []stores.Key
	visit   func(int, stores.Entry) error
	visited []bool
	entry   stores.Entry // the row just read
}

// lookup is the places of one space's keys, in the order of the keys.
type lookup struct {
	table  *table
	places []int
}

func (e *engine) fetch(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	g := get{keys: keys, visit: visit, visited: make([]bool, len(keys))}
	places := make([]int, 0, len(keys))
	for i := range keys {
		if len(keys[i].Bytes) <= maxKey {
			places = append(places, i)
		}
	}
	slices.SortFunc(places, func(a, b int) int {
		return cmp.Or(strings.Compare(keys[a].Space, keys[b].Space), bytes.Compare(keys[a].Bytes, keys[b].Bytes))
	})
	for part := range byTables(places, maxGetKeys, func(place int) string { return keys[place].Space }) {
		if err := e.send(ctx, func(r *request) { g.build(r, part) }); err != nil {
			return err
		}
	}
	return nil
}

func (g *get) build(r *request, places []int) {
	if len(places) > 1 {
		r.planByIndex()
	}
	lookups := make([]lookup, 0, 4)
	for len(places) > 0 {
		space := g.keys[places[0]].Space
		n := 1
		for n < len(places) && g.keys[places[n]].Space == space {
			n++
		}
		if t := r.table(space); t != nil {
			lookups = append(lookups, lookup{t, places[:n]})
		}
		places = places[n:]
	}
	r.probe()
	for _, l := range lookups {
		g.queue(r, l)
	}
}

func (g *get) queue(r *request, l lookup) {
	dest := entryColumns(&g.entry)
	if len(l.places) == 1 {
		r.rows(l.table.getOne, []any{g.keys[l.places[0]].Bytes}, dest[1:], func() error { return g.found(r, l.places[0]) })
		return
	}
	keys := make([][]byte, len(l.places))
	for i, place := range l.places {
		keys[i] = g.keys[place].Bytes
	}
	r.rows(l.table.getMany, []any{keys}, dest, func() (err error) {
		key := g.entry.Key
		for i, _ := slices.BinarySearchFunc(keys, key, bytes.Compare); i < len(keys) && bytes.Equal(keys[i], key) && err == nil; i++ {
			err = g.found(r, l.places[i])
		}
		return err
	})
}

func (g *get) found(r *request, place int) error {
	if g.visited[place] {
		return nil
	}
	g.visited[place] = true
	entry := g.entry
	entry.Key = g.keys[place].Bytes
	if g.keys[place].Stamp {
		entry.Stamp = entryStamp(&entry)
	}
	r.stopped = g.visit(place, entry)
	return r.stopped
}

// entryColumns reads key, value and expires into e, without copying them.
func entryColumns(e *stores.Entry) []any {
	return []any{(*pgtype.DriverBytes)(&e.Key), (*pgtype.DriverBytes)(&e.Value), &e.Expires}
}
