package damage

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/kvmap/kvmap/mapper"
)

// item follows from its entity, number and revision, so that any process can
// tell whether it was ever written.
type item struct {
	Key         string `kv:"key"`
	N, Revision int
	Email, City string
	Age         int
	Body        string
	Until       time.Time
}

type entity struct {
	name, codec string
	size        int
	keyPadding  int
	tags        map[string]string
}

// The entities give bolt and SQLite trees of one to three levels, values that
// run over pages, and a space with no index to show that a record is missing.
var entities = []entity{
	{name: "users", codec: "msgpack", size: 160, keyPadding: 40, tags: map[string]string{"Email": "unique", "City": "index", "Age": "index"}},
	{name: "notes", codec: "json", size: 48, keyPadding: 900},
	{name: "tokens", codec: "msgpack", size: 6, tags: map[string]string{"Until": "expires"}},
}

func (e entity) key(n int) string { return fmt.Sprintf("%04d%s", n, strings.Repeat("k", e.keyPadding)) }

func (e entity) item(n, revision int) *item {
	words := n % 7
	if n%60 == 20 {
		words = 900
	}
	return &item{
		Key: e.key(n), N: n, Revision: revision,
		Email: fmt.Sprintf("%d.%d@example.com", n*7919%1000, revision),
		City:  []string{"Brno", "Lima", "Oslo", "Pune"}[(n+revision)%4], Age: (n*31 + revision) % 90,
		Body:  strings.Repeat(fmt.Sprintf("%s %d.%d ", e.name, n, revision), words),
		Until: time.Date(2200, 1, 1, 0, n, revision, 0, time.UTC),
	}
}

type version struct {
	entity      string
	n, revision int
}

var made = map[version]*item{}

// written is item, from memory: making items again would take most of a trial's time.
func (e entity) written(n, revision int) *item {
	v := version{e.name, n, revision}
	if made[v] == nil {
		made[v] = e.item(n, revision)
	}
	return made[v]
}

type collection = *mapper.Collection[item, string]

func (e entity) register(ctx context.Context, db *mapper.DB) (collection, error) {
	opts := []mapper.RegisterOption{mapper.Tag("_", "entity="+e.name+",codec="+e.codec)}
	for field, tag := range e.tags {
		opts = append(opts, mapper.Tag(field, tag))
	}
	return mapper.Register[item, string](ctx, db, opts...)
}

// change is one commit: it gives some of an entity's items a revision, or deletes them.
type change struct {
	entity, from, to, step int
	revision               int // 0 deletes
}

// history has the commits of each session that made the stored files. Each of the
// last ones revises an item, so losing any of them shows an older revision.
var history = [][]change{
	{{0, 0, 160, 1, 1}, {1, 0, 48, 1, 1}, {2, 0, 6, 1, 1}},
	{{0, 0, 160, 3, 2}, {1, 0, 48, 5, 2}, {0, 5, 160, 17, 0}},
	{{0, 1, 160, 4, 3}, {1, 7, 48, 20, 0}, {2, 0, 6, 2, 3}, {1, 3, 4, 1, 3}, {0, 2, 3, 1, 3}},
}

// afterwards is written to the damaged store. It touches every leaf of notes and
// most of users, and deletes enough neighbours for pages to be merged.
var afterwards = []change{{0, 0, 160, 9, 4}, {0, 70, 100, 1, 0}, {1, 0, 48, 3, 4}, {1, 30, 40, 1, 0}, {2, 1, 3, 1, 4}}

func (c change) commit(ctx context.Context, to collection) error {
	var items []*item
	var keys []string
	for n := c.from; n < c.to; n += c.step {
		items = append(items, entities[c.entity].item(n, c.revision))
		keys = append(keys, entities[c.entity].key(n))
	}
	if c.revision == 0 {
		return to.Delete(ctx, keys...)
	}
	return to.Put(ctx, items...)
}

// model holds each item's revisions, oldest first, by entity and number.
type model [][][]int

func storedModel() model {
	m := make(model, len(entities))
	for i, e := range entities {
		m[i] = make([][]int, e.size)
	}
	for _, session := range history {
		for _, c := range session {
			m.apply(c)
		}
	}
	return m
}

func (m model) apply(c change) {
	for n := c.from; n < c.to; n += c.step {
		m[c.entity][n] = append(m[c.entity][n], c.revision)
	}
}
