package edit

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
)

// MapPrefix begins the name of a map's entity, which has the fields of kv.Entry.
const MapPrefix = "kv."

// KeyRequest gives a key of a map a value.
type KeyRequest struct {
	Map, Key string
	// Value is text for a map of strings, and otherwise JSON.
	Value string
	// Zone is as in [Request].
	Zone string
	// TTL is the time until the key expires, or 0 for never.
	TTL time.Duration
	// Replace allows writing over the key's value and expiry.
	Replace bool
	// Create makes a missing map, as one of strings.
	Create bool
}

// FindMap returns the entity of a map, and the path to its values.
func FindMap(all untyped.Catalog, name string) (*untyped.Entity, *doc.Path, error) {
	e, err := all.Find(MapPrefix + name)
	if err != nil {
		return nil, nil, errs.New(errs.ErrNotFound, "the store has no map %q: see kv list, or make it with kv set --create", name)
	}
	path, err := doc.Resolve(e.Type, "Value", false)
	return e, path, err
}

// SetKey carries out a request. One that is refused creates no map.
func SetKey(ctx context.Context, db *mapper.DB, r KeyRequest) error {
	all, err := untyped.Load(ctx, (*engine.DB)(db).Core())
	if err != nil {
		return err
	}
	if !r.Create || slices.Contains(all.Names(), MapPrefix+r.Map) {
		return r.put(ctx, all)
	}
	if err := TryNewMap(ctx, r); err != nil {
		return err
	}
	return r.putInNewMap(ctx, db)
}

// TryNewMap returns why a request would be refused in a new map, by making that in memory.
func TryNewMap(ctx context.Context, r KeyRequest) error {
	db, err := mapper.Open(ctx, "mem:")
	if err != nil {
		return err
	}
	return errors.Join(r.putInNewMap(ctx, db), db.Close())
}

func (r KeyRequest) putInNewMap(ctx context.Context, db *mapper.DB) error {
	if _, err := kv.Open[string](ctx, db, r.Map); err != nil {
		return err
	}
	all, err := untyped.Load(ctx, (*engine.DB)(db).Core())
	if err != nil {
		return err
	}
	return r.put(ctx, all)
}

func (r KeyRequest) put(ctx context.Context, all untyped.Catalog) error {
	e, _, err := FindMap(all, r.Map)
	if err != nil {
		return err
	}
	input, err := inputIn(r.Zone)
	if err != nil {
		return err
	}
	value, err := input.ParseArgument(e.Type.Field("Value").Type, r.Value)
	if err != nil {
		return err
	}
	var expires time.Time
	if r.TTL > 0 {
		expires = time.Now().UTC().Add(r.TTL)
	}
	_, err = e.Put(ctx, mapEntry(r.Key, value, expires), r.Replace)
	return err
}

// mapEntry returns the document of a kv.Entry, whose value is given in msgpack.
func mapEntry(key string, value []byte, expires time.Time) []byte {
	entry := msgp.AppendMapHeader(nil, 3)
	entry = msgp.AppendString(entry, "Key")
	entry = msgp.AppendString(entry, key)
	entry = msgp.AppendString(entry, "Value")
	entry = append(entry, value...)
	entry = msgp.AppendString(entry, "Expires")
	return doc.AppendTime(entry, expires)
}
