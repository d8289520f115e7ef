package postgres

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/stores"
)

// maxGetKeys is the most keys in a request.
const maxGetKeys = 10_000

func (e *engine) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	if len(keys) > 1 {
		return e.fetch(ctx, keys, visit) // it handles repeated keys itself, which is cheaper than removing them
	}
	return e.gets.Get(ctx, keys, visit)
}

// bulkGet is the progress of one fetch. It outlives a failed attempt, so that a retry visits no key
// twice.
type bulkGet struct {
	keys    []stores.Key
	visit   func(int, stores.Entry) error
	visited []bool
}

// tableLookup is the keys to read from one table, as indexes into bulkGet.keys, sorted by key.
type tableLookup struct {
	table   *table
	indexes []int
}

// fetch reads keys from the server, with one query for each space.
func (rd reader) fetch(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	g := bulkGet{keys: keys, visit: visit, visited: make([]bool, len(keys))}
	indexes := make([]int, 0, len(keys))
	for i := range keys {
		if len(keys[i].Bytes) <= maxKey {
			indexes = append(indexes, i)
		}
	}
	slices.SortFunc(indexes, func(a, b int) int {
		return cmp.Or(strings.Compare(keys[a].Space, keys[b].Space), bytes.Compare(keys[a].Bytes, keys[b].Bytes))
	})
	for part := range splitRequests(indexes, maxGetKeys, func(i int) string { return keys[i].Space }) {
		if err := rd.sendRead(ctx, func(r *request) { g.build(r, part) }); err != nil {
			return err
		}
	}
	return nil
}

// build queues the queries for the keys at the given indexes, which are sorted by space and key.
func (g *bulkGet) build(r *request, indexes []int) {
	r.needsIndexScans = len(indexes) > 1
	lookups := make([]tableLookup, 0, 4)
	for len(indexes) > 0 {
		space := g.keys[indexes[0]].Space
		n := 1
		for n < len(indexes) && g.keys[indexes[n]].Space == space {
			n++
		}
		if t := r.table(space); t != nil {
			lookups = append(lookups, tableLookup{t, indexes[:n]})
		}
		indexes = indexes[n:]
	}
	r.confirmMissingTables()
	for _, l := range lookups {
		g.queue(r, l)
	}
}

func (g *bulkGet) queue(r *request, l tableLookup) {
	if len(l.indexes) == 1 {
		key := g.keys[l.indexes[0]].Bytes
		r.queueEntries(l.table.getOne, []any{key}, func(e stores.Entry) error { return g.visitRow(r, l.indexes[0], e) })
		return
	}
	keys := make(byteaArray, len(l.indexes))
	for i, index := range l.indexes {
		keys[i] = g.keys[index].Bytes
	}
	next := 0 // the key after that of the last row, which is the likeliest, since an index scan is in order
	r.queueEntries(l.table.getMany, []any{keys}, func(e stores.Entry) error {
		if next == len(keys) || !bytes.Equal(keys[next], e.Key) {
			next, _ = slices.BinarySearchFunc(keys, e.Key, bytes.Compare)
		}
		// The server returns one row for a key, however often the caller asked for it.
		for ; next < len(keys) && bytes.Equal(keys[next], e.Key); next++ {
			if err := g.visitRow(r, l.indexes[next], e); err != nil {
				return err
			}
		}
		return nil
	})
}

// visitRow passes a row to the caller, as the entry of the key at index.
func (g *bulkGet) visitRow(r *request, index int, entry stores.Entry) error {
	if g.visited[index] {
		return nil
	}
	g.visited[index] = true
	entry.Key = g.keys[index].Bytes
	if g.keys[index].Stamp {
		entry.Stamp = entryStamp(&entry)
	}
	r.visitErr = g.visit(index, entry)
	return r.visitErr
}
