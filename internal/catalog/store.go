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

// The spaces in which kvmap keeps data about entities.
const (
	// Space holds each entity's entry, under its name.
	Space = "$catalog"
	// MarkerSpace holds an empty entry for each entity's current generation. A
	// commit checks that one is present, at a cost that does not grow with the
	// entity's description.
	MarkerSpace = stores.ReadMostlySpace
	// CounterSpace holds the highest auto key reserved for each entity.
	CounterSpace = "$counters"
	// BuildSpace holds how far each unfinished index has been built.
	BuildSpace = "$builds"
)

// The format versions of an entry, which also cover the layout that it describes. An
// entry is written in the lowest that can express it, so that older programs can use it.
const (
	baseFormat = 1
	// droppedFormat adds Entity.Dropped.
	droppedFormat = 2
	// additionsFormat adds what usesAdditions looks for.
	additionsFormat = 3
	// historyFormat adds Entity.Created, Updated and Changes.
	historyFormat = 4
	// encryptionFormat adds Entity.Encrypted, Compressed, Clear and Crypt.
	encryptionFormat = 5
	// newestFormat is the highest that this program reads.
	newestFormat = encryptionFormat
)

// NeedsAdditionsFormat reports whether a program that reads only the earlier formats
// would fail to keep the entity right.
func (e *Entity) NeedsAdditionsFormat() bool { return e.format() >= additionsFormat }

func (e *Entity) format() int {
	if e.Encrypted || e.Compressed {
		return encryptionFormat
	}
	if e.NeedsHistoryFormat() {
		return historyFormat
	}
	if e.usesAdditions() {
		return additionsFormat
	}
	if len(e.Dropped) > 0 {
		return droppedFormat
	}
	return baseFormat
}

// storedEntry is the JSON payload of an entry.
type storedEntry struct {
	Format int `json:"format"`
	*Entity
}

var sealer = record.NewSealer(Space)

// Key returns the key of a name in any of these spaces.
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
	if err != nil {
		return nil, err
	}
	return entities, nil
}

// All returns every entry, in any order.
func All(ctx context.Context, r txn.Reader) ([]*Entity, error) {
	var entities []*Entity
	err := txn.Each(ctx, r, stores.Range{Space: Space}, func(e stores.Entry) error {
		entity := new(Entity)
		entities = append(entities, entity)
		return decode(entity, e)
	})
	if err != nil {
		return nil, err
	}
	return entities, nil
}

func decode(into *Entity, e stores.Entry) error {
	rec, err := sealer.Open(e.Key, e.Value)
	if err != nil {
		return errs.New(errs.ErrCorrupt, "in the catalog, %w", err)
	}
	// The format is read first, since the rest of a newer one may not parse.
	var header struct{ Format int }
	if json.Unmarshal(rec.Payload, &header) == nil && header.Format > newestFormat {
		return errs.New(errs.ErrSchema, "the catalog has format %d, and this program reads up to %d: upgrade kvmap",
			header.Format, newestFormat)
	}
	if err := json.Unmarshal(rec.Payload, &storedEntry{Entity: into}); err != nil {
		return malformed(err)
	}
	if err := into.Check(); err != nil {
		return malformed(err)
	}
	return nil
}

// malformed only quotes the cause, so that the error matches no kind but ErrCorrupt.
func malformed(cause error) error {
	return errs.New(errs.ErrCorrupt, "the catalog entry is malformed: %v", cause)
}

// Save writes e, which was loaded in tx and changed, as the next generation.
func Save(tx *txn.Tx, e *Entity) error {
	if err := e.Check(); err != nil {
		return errs.InRecord(e.Name, nil, err)
	}
	if e.Generation > 0 {
		tx.Delete(MarkerSpace, e.Marker())
	}
	if e.Changes != 0 && e.Log == "" {
		e.Log = newLogID()
	}
	e.Generation++
	payload, err := json.Marshal(storedEntry{Format: e.format(), Entity: e})
	if err != nil {
		return err
	}
	key := Key(e.Name)
	value := sealer.Append(nil, key, record.Record{Codec: record.JSON, Generation: e.Generation, Payload: payload})
	tx.Put(Space, key, value, 0)
	tx.Put(MarkerSpace, e.Marker(), nil, 0)
	return nil
}
