package mongodb

import (
	"context"
	"slices"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
)

// A request takes no more keys once it has this many, or this many bytes of them.
const (
	maxGetKeys  = 10_000
	maxGetBytes = 2 << 20
)

type visitor = func(i int, e stores.Entry) error

func (s *store) Get(ctx context.Context, keys []stores.Key, visit visitor) error {
	return s.getter.Get(ctx, keys, visit)
}

// fetch is Get for keys without repeats.
func (r *reader) fetch(ctx context.Context, keys []stores.Key, visit visitor) error {
	g := get{reader: r, keys: keys, visit: visit, found: make([]bool, len(keys))}
	pending := make([]int, 0, len(keys))
	for i := range keys {
		if layout.Storable(keys[i].Space, keys[i].Bytes) {
			pending = append(pending, i)
		}
	}
	for len(pending) > 0 {
		var err error
		if pending, err = g.request(ctx, pending); err != nil {
			return err
		}
	}
	return g.visitLogEnds(ctx)
}

// get is the progress of one fetch.
type get struct {
	*reader
	keys  []stores.Key
	visit visitor
	found []bool       // for each key, whether the server sent its document
	clock expiry.Clock // read at the first entry that expires
}

// request reads the first of the pending keys, which are indexes in g.keys, and returns those that are left.
func (g *get) request(ctx context.Context, pending []int) ([]int, error) {
	command, indexes := g.findCommand(pending)
	asked := max(1, len(indexes))
	batch, err := g.find(ctx, command, asked)
	if err != nil {
		return nil, err
	}
	for _, value := range layout.Elements(batch) {
		doc, err := layout.Parse(value.Data)
		if err != nil {
			return nil, err
		}
		i := pending[0]
		if indexes != nil {
			i = indexes[string(doc.ID)]
		}
		if err := g.deliver(ctx, i, &doc); err != nil {
			return nil, err
		}
	}
	if !mayBeCut(batch) {
		return pending[asked:], nil
	}
	return slices.DeleteFunc(pending, func(i int) bool { return g.found[i] }), nil
}

// findCommand asks for as many of the pending keys as fit. If there are several, it also
// returns the index of each by its _id.
func (g *get) findCommand(pending []int) (command []byte, indexes map[string]int) {
	pending = pending[:min(len(pending), maxGetKeys)]
	filter, command := bsoncore.AppendDocumentElementStart(g.command("find", 64*len(pending)), "filter")
	if len(pending) == 1 {
		key := &g.keys[pending[0]]
		return layout.End(layout.AppendIDElement(command, layout.FieldID, key.Space, key.Bytes), filter), nil
	}
	condition, command := bsoncore.AppendDocumentElementStart(command, layout.FieldID)
	list, command := bsoncore.AppendArrayElementStart(command, "$in")
	indexes = make(map[string]int, len(pending))
	for n, i := range pending {
		id := layout.ID(g.keys[i].Space, g.keys[i].Bytes)
		indexes[id] = i
		command = bsoncore.AppendStringElement(command, strconv.Itoa(n), id)
		if len(command) > maxGetBytes {
			break
		}
	}
	command = layout.End(layout.End(layout.End(command, list), condition), filter)
	return bsoncore.AppendDocumentElement(command, "hint", idAscending), indexes
}

var idAscending = bsoncore.NewDocumentBuilder().AppendInt32(layout.FieldID, 1).Build()

func (g *get) deliver(ctx context.Context, i int, doc *layout.Document) (err error) {
	g.found[i] = true
	if doc.Expires != 0 && g.clock == 0 {
		if g.clock, err = g.now(ctx); err != nil {
			return err
		}
	}
	if g.clock.Passed(doc.Expires) {
		return nil
	}
	return g.visit(i, stores.Entry{
		Key: g.keys[i].Bytes, Value: doc.Value, Expires: doc.Expires, Stamp: doc.Revision.Stamp(),
	})
}

// visitLogEnds visits the ends of logs, which are not stored as entries.
func (g *get) visitLogEnds(ctx context.Context) error {
	for i, key := range g.keys {
		if g.found[i] || string(key.Bytes) != stores.LogEndKey || !stores.ValidSpace(key.Space) {
			continue
		}
		e, found, err := g.store.logEnd(layout.WithoutSession(ctx), g.at, key.Space)
		if err != nil {
			return g.explain(err)
		}
		if !found {
			continue
		}
		if err := g.visit(i, e); err != nil {
			return err
		}
	}
	return nil
}
