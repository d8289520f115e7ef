package catalog

import (
	"context"
	"encoding/json"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// The spaces for bookkeeping.
const (
	// Space holds each entity's entry, under its name.
	Space = "$catalog"
	// MarkerSpace holds an empty entry for each entity's current generation. A
	// commit checks that one is present, at a cost that does not grow with the
	// entity's description.
	MarkerSpace = "$generations"
	// CounterSpace holds the highest auto key reserved for each entity.
	CounterSpace = "$counters"
	// BuildSpace holds how far each unfinished index has been built.
	BuildSpace = "$builds"
)

// The versions of the entries, and of the layout that they describe. An entry has
// the lowest whose readers keep up all that it says.
const (
	baseFormat = 1
	// droppedFormat adds Entity.Dropped.
	droppedFormat = 2
	// format is the highest that this program reads.
	format = droppedFormat
)

func (e *Entity) format() int {
	if len(e.Dropped) > 0 {
		return droppedFormat
	}
	return baseFormat
}

type entry struct {
	Format int `json:"format"`
	*Entity
}

var sealer = record.NewSealer(Space)

// Key returns the key of a name in the spaces for bookkeeping.
func Key(name string) []byte { return tuple.AppendString(nil, []byte(name)) }

// Marker returns the key in MarkerSpace that is present while e is current.
func (e *Entity) Marker() []byte { return tuple.AppendUint(Key(e.Name), e.Generation) }

// Load returns the entries for names. One that is not stored has only its name.
func Load(ctx context.Context, r txn.Reader, names ...string) ([]*Entity, error) {
	keys := make([]stores.Key, len(names))
	entities := make([]*Entity, len(names))
	for i, name := range names {
		keys[i] = stores.Key{Space: Space, Bytes: Key(name), Fresh: true}
		entities[i] = &Entity{Name: name}
	}
	err := r.Get(ctx, keys, func(i int, e stores.Entry) error {
		return errs.InRecord(names[i], nil, decode(entities[i], e))
	})
	return entities, err
}

// All returns every entry, in any order.
func All(ctx context.Context, r txn.Reader) (entities []*Entity, err error) {
	err = txn.Each(ctx, r, stores.Range{Space: Space}, func(e stores.Entry) error {
		entities = append(entities, new(Entity))
		return decode(entities[len(entities)-1], e)
	})
	return entities, err
}

func decode(into *Entity, e stores.Entry) error {
	rec, err := sealer.Open(e.Key, e.Value)
	if err != nil {
		return errs.New(errs.ErrCorrupt, "in the catalog, %w", err)
	}
	var version struct{ Format int }
	if json.Unmarshal(rec.Payload, &version) == nil && version.Format > format {
		return errs.New(errs.ErrSchema, "the catalog has format %d, and this program reads up to %d: upgrade kvmap", version.Format, format)
	}
	err = json.Unmarshal(rec.Payload, &entry{Entity: into})
	if err == nil {
		err = into.Check()
	}
	if err != nil {
		return errs.New(errs.ErrCorrupt, "the catalog entry is malformed: %v", err)
	}
	return nil
}

// Save writes e, which was loaded in tx and changed, as the next generation.
func Save(tx *txn.Tx, e *Entity) error {
	if err := e.Check(); err != nil {
		return errs.InRecord(e.Name, nil, err)
	}
	if e.Generation > 0 {
		tx.Delete(MarkerSpace, e.Marker())
	}
	e.Generation++
	payload, err := json.Marshal(entry{e.format(), e})
	if err != nil {
		return err
	}
	k := Key(e.Name)
	tx.Put(Space, k, sealer.Append(nil, k, record.Record{Codec: record.JSON, Generation: e.Generation, Payload: payload}), 0)
	tx.Put(MarkerSpace, e.Marker(), nil, 0)
	return nil
}
